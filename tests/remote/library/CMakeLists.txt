# Needs a server: test_client.py starts both.
kerf_executable(public_client testbin tests SOURCES client.c LIBS kerf_client PkgConfig::CMOCKA)
# With an audit library, the loader has no room left for ThreadSanitizer's thread-local storage.
kerf_pytest(test_client.py THREADED ENV GLIBC_TUNABLES=glibc.rtld.optional_static_tls=4194304)
