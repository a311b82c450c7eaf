kerf_test(wire_formats SOURCES formats.c LIBS wire)
kerf_test(wire_clients SOURCES clients.c LIBS wire)

kerf_executable(toy_worker testbin tests SOURCES toy_worker.c LIBS worker_main)
set(toy toy_client.c toy_server.c)
kerf_test(wire_sessions SOURCES sessions.c relay.c ${toy} LIBS server THREADED)
add_dependencies(wire_sessions toy_worker)

# Needs an RDMA device: test_rdma.py starts it in a guest.
kerf_executable(wire_over_rdma testbin tests SOURCES over_rdma.c ${toy}
  LIBS server PkgConfig::CMOCKA)
kerf_pytest(test_rdma.py PLAIN)
