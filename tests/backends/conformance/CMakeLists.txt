# Also a project of its own, which needs no library, for building the kernels of other processors.
cmake_minimum_required(VERSION 3.20)
project(rfnn_conformance LANGUAGES C)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
if(NOT TARGET rfnn)
    include(${root}/cmake/Flags.cmake)
    include(${root}/cmake/Kernels.cmake)
endif()

add_library(conformance_checks OBJECT cases.c check_cases.c check_functions.c)
target_include_directories(conformance_checks PUBLIC ${root}/include ${root}/src)
add_executable(conformance main.c)
target_link_libraries(conformance PRIVATE conformance_checks m)

if(TARGET rfnn)
    target_link_libraries(conformance PRIVATE rfnn)
    add_test(NAME backends/conformance COMMAND conformance)
else()
    file(GLOB sources CONFIGURE_DEPENDS ${root}/src/graph/*.c ${root}/src/backends/cpu/*.c)
    target_sources(conformance PRIVATE ${sources} ${root}/src/base/arena.c ${root}/src/base/error.c
                                       ${root}/src/base/random.c)
    rfnn_add_kernels(conformance)
endif()
