# The native parts of the Python package: its extensions, and the command.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/rfnn/*.h)
add_custom_command(OUTPUT native.c
    COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/emit_native.py ${PROJECT_SOURCE_DIR}/include native.c
    DEPENDS emit_native.py ${headers})
# cffi keeps to the stable ABI, so one wheel serves every later Python.
Python_add_library(_native MODULE native.c)
set_target_properties(_native PROPERTIES SUFFIX .abi3.so C_EXTENSIONS ON)
target_compile_options(_native PRIVATE -w -O1)
target_link_libraries(_native PRIVATE rfnn_train rfnn_simulate -Wl,--exclude-libs,ALL)

Python_add_library(_direct MODULE beams.c direct.c)
set_target_properties(_direct PROPERTIES SUFFIX .abi3.so)
target_compile_definitions(_direct PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(_direct PRIVATE rfnn -Wl,--exclude-libs,ALL)
add_dependencies(_native _direct)

set(parts _native _direct rfnn_cli)
foreach(module rfnn_shaderc rfnn_mpi rfnn_dicom)
    if(TARGET ${module})
        list(APPEND parts ${module})
    endif()
endforeach()
if(SKBUILD)
    install(TARGETS ${parts} DESTINATION radfield3dnn)
    return()
endif()

# For the tests, this build folder's radfield3dnn is the package, with links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/radfield3dnn)
set_target_properties(_native _direct PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/radfield3dnn radfield3dnn/[a-z_]*)
foreach(name ${sources})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/radfield3dnn/${name} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/rfnn_deploy ${CMAKE_CURRENT_BINARY_DIR}/rfnn_deploy SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/rfnn ${package}/rfnn SYMBOLIC)
foreach(module rfnn_shaderc rfnn_dicom)
    if(TARGET ${module})
        file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib${module}.so ${package}/lib${module}.so SYMBOLIC)
    endif()
endforeach()
