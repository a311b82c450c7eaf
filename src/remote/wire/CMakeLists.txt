pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)
# Only OpenSSL's headers: the library is opened when a key is first used.
pkg_check_modules(OPENSSL REQUIRED openssl>=3)

file(GLOB sources CONFIGURE_DEPENDS *.c transport/*.c)
kerf_library(wire SOURCES ${sources} LIBS base PkgConfig::ISAL)
target_include_directories(wire SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIRS})

add_executable(kerf-witness programs/witness_main.c)
kerf_uses(kerf-witness wire)
# The commands that ask a server open this, so that no other pays for loading ISA-L.
add_library(kerf_inquiry MODULE programs/inquiry_module.c)
kerf_uses(kerf_inquiry wire)
set_target_properties(kerf-witness kerf_inquiry PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf)

# A plug-in, so that only an rdma:// address needs rdma-core.
pkg_check_modules(RDMACM IMPORTED_TARGET librdmacm libibverbs)
if(RDMACM_FOUND)
  add_library(kerf_rdma MODULE transport/rdma/connect.c transport/rdma/stream.c)
  kerf_uses(kerf_rdma wire PkgConfig::RDMACM)
  set_target_properties(kerf_rdma PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf)
endif()
