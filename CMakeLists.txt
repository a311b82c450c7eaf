cmake_minimum_required(VERSION 3.25)
project(kerf VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Compiler.cmake)
include(cmake/Toolkit.cmake)
include(cmake/Targets.cmake)
include(cmake/StandIns.cmake)
enable_testing()

# The build folder has the shape of an installed tree.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)

# Each folder that has a CMakeLists.txt is part of the build. api/ comes first, since it defines the
# function that generates code.
add_subdirectory(api)
file(GLOB_RECURSE folders CONFIGURE_DEPENDS src/CMakeLists.txt examples/CMakeLists.txt
  docs/CMakeLists.txt tests/CMakeLists.txt bench/CMakeLists.txt fuzz/CMakeLists.txt)
foreach(list_file IN LISTS folders)
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(packaging)
