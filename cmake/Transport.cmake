# rfnn_add_transport(TARGET) adds the transport's kernel: built for each instruction set of the
# processor's family, and as one text for CUDA's compiler.
function(rfnn_add_transport target)
    set(folder ${PROJECT_SOURCE_DIR}/src/transport/kernel)
    # The kernel's vectors stay in registers only where the compiler optimises.
    set(options $<$<CONFIG:Debug>:-O2> -Wno-psabi)
    set(portable_options "")
    set(avx2_options -mavx2)
    set(avx512_options -mavx512f -mavx512dq)
    set(sets portable)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
        list(APPEND sets avx2 avx512)
    endif()
    foreach(name ${sets})
        target_sources(${target} PRIVATE ${folder}/${name}.c)
        set_source_files_properties(${folder}/${name}.c PROPERTIES
                                    COMPILE_OPTIONS "${options};${${name}_options}")
    endforeach()

    # Each file comes after those that it includes.
    set(text "")
    foreach(name ../../scene/flat.h problem.h scalar.h maths.h random.h mesh.h path.h source.h
            interactions.h events.h grid_tally.h shadow_rays.h point_tally.h history.h
            on_cuda.cuh)
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
        file(READ ${folder}/${name} part)
        string(REGEX REPLACE "#(include|pragma once)[^\n]*" "" part "${part}")
        string(APPEND text "${part}")
    endforeach()
    string(HEX "${text}" digits)
    string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/transport/transport_kernel.h CONTENT "${bytes}")
    target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated/transport)
endfunction()
