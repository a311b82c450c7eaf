# The installed tree has the shape of the build folder, and finds its parts relative to itself. The
# replacements for NVIDIA's libraries stay below lib/kerf/, where the loader never looks by itself.

set(manual ${PROJECT_BINARY_DIR}/share/man/man1/kerf.1)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/man/man1)
add_custom_command(OUTPUT ${manual} DEPENDS kerf manual.py COMMENT "Writing kerf.1"
  COMMAND ${KERF_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/manual.py $<TARGET_FILE:kerf> ${manual})
add_custom_target(manual ALL DEPENDS ${manual})

include(CMakePackageConfigHelpers)
set(cmake_files ${PROJECT_BINARY_DIR}/lib/cmake/kerf)
configure_file(kerf-config.cmake ${cmake_files}/kerf-config.cmake COPYONLY)
write_basic_package_version_file(${cmake_files}/kerf-config-version.cmake
  COMPATIBILITY AnyNewerVersion)

install(TARGETS kerf)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib ${PROJECT_BINARY_DIR}/share ${PROJECT_SOURCE_DIR}/include
  DESTINATION . USE_SOURCE_PERMISSIONS)
install(DIRECTORY systemd/ DESTINATION lib/systemd/system)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME kerf)
install(DIRECTORY grafana kubernetes DESTINATION share/kerf OPTIONAL)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION share/doc/kerf)
# The libraries that are compiled or linked into ours ask for their notices to go with them.
foreach(library IN ITEMS libxxhash-dev libjansson-dev libkissfft-dev)
  install(FILES /usr/share/doc/${library}/copyright DESTINATION share/doc/kerf/notices
    RENAME ${library} OPTIONAL)
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/kerf PATTERN man EXCLUDE)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The kerf maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Share, reach, check or do without a GPU")
set(CPACK_PACKAGE_DESCRIPTION "Runs unchanged CUDA programs under memory and compute limits, on
another machine's GPU, under a memory checker, or on a software device.")
set(CPACK_PACKAGE_FILE_NAME kerf-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Opened when they are needed, so no tool can see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libzstd1, liblz4-1, libssl3, libmicrohttpd12, libstdc++6")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "binutils, ibverbs-providers, libdnnl2, libopenblas0")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
include(CPack)
