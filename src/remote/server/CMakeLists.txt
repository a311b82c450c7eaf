file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "worker_main\\.c$")
add_library(server OBJECT ${sources})
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp)
kerf_uses(server wire ledger settings PkgConfig::SECCOMP)

# `kerf serve` opens this, so that no other command pays for loading ISA-L.
add_library(kerf_server MODULE)
target_link_libraries(kerf_server PRIVATE server)
set_target_properties(kerf_server PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf)

# Becomes a worker when it is linked with a definition of worker_handlers.
add_library(worker_main OBJECT worker_main.c)
kerf_uses(worker_main wire)

add_executable(kerf-worker)
target_link_libraries(kerf-worker PRIVATE worker_main worker)
set_target_properties(kerf-worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf)
