kerf_executable(solver_routines testbin tests
  SOURCES factorisations.c main.c matrix.c spectra.c ../fft/device.c
  LIBS soft_cusolver12 cuda numbers m)
kerf_pytest(test_solver.py STRICT)
