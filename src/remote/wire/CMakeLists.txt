pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)
# Only OpenSSL's headers: the library is opened when a key is first used.
pkg_check_modules(OPENSSL REQUIRED openssl>=3)

file(GLOB sources CONFIGURE_DEPENDS *.c transport/*.c)
kerf_library(wire SOURCES ${sources} LIBS base PkgConfig::ISAL)
target_include_directories(wire SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIRS})

# A plug-in, so that only an rdma:// address needs rdma-core.
pkg_check_modules(RDMACM IMPORTED_TARGET librdmacm libibverbs)
if(RDMACM_FOUND)
  add_library(kerf_rdma MODULE transport/rdma/connect.c transport/rdma/stream.c)
  kerf_uses(kerf_rdma wire PkgConfig::RDMACM)
  set_target_properties(kerf_rdma PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf)
endif()
