foreach(name plans transforms)
  kerf_executable(fft_${name} testbin tests SOURCES ${name}.c device.c
    LIBS soft_cufft12 cuda numbers m)
endforeach()
kerf_pytest(test_fft.py STRICT)
