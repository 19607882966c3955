# What cmake --install copies. No installed file names the prefix, so the prefix can be moved.
include(cmake/Shared.cmake)
if(NOT RFNN_INSTALL)
    return()
endif()
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rfnn)
set(pc_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_to_include ${pc_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(rfnn_static_targets "") # the lines of rfnn-config.cmake that define them

function(rfnn_install_pc name description requires libs)
    set(path ${PROJECT_BINARY_DIR}/package/${name}.pc)
    list(JOIN requires " " requires)
    list(JOIN libs " " libs)
    configure_file(cmake/rfnn.pc.in ${path} @ONLY)
    install(FILES ${path} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# Installs a library in both forms, after the libraries of OURS that it needs. The static one also
# needs the MODULES of pkg-config, and the LIBRARIES that have no module.
function(rfnn_install_library static description)
    cmake_parse_arguments(PARSE_ARGV 2 needs "" "" "OURS;MODULES;LIBRARIES")
    install(TARGETS ${static})
    install(TARGETS ${static}_shared EXPORT rfnn)

    rfnn_install_pc(${static} "${description}" "${needs_OURS}" "-L\${libdir};-l${static}")
    list(TRANSFORM needs_OURS APPEND _static OUTPUT_VARIABLE ours)
    list(TRANSFORM needs_LIBRARIES PREPEND -l OUTPUT_VARIABLE libs)
    rfnn_install_pc(${static}_static "${description}" "${ours};${needs_MODULES}"
                    "\${libdir}/lib${static}.a;${libs};-lm;-pthread")

    get_target_property(name ${static}_shared EXPORT_NAME)
    list(TRANSFORM ours REPLACE "^rfnn_(.+_static)" "\\1")
    string(APPEND rfnn_static_targets "_rfnn_import_static(${name}_static lib${static}.a \"${ours}\" "
           "\"${needs_MODULES}\" \"${needs_LIBRARIES}\")\n")
    set(rfnn_static_targets "${rfnn_static_targets}" PARENT_SCOPE)
endfunction()

if(NOT WIN32)
    set(system_libraries pthreadpool ${CMAKE_DL_LIBS})
endif()
set(unbuilt_headers "")
if(RFNN_TABLES)
    list(PREPEND system_libraries csv)
else()
    list(APPEND unbuilt_headers dose.h lists.h)
endif()
rfnn_install_library(rfnn "Predicts X-ray fields with small neural networks"
                     MODULES libprotobuf-c LIBRARIES ${system_libraries})
if(RFNN_TOOLS)
    rfnn_install_library(rfnn_simulate "Simulates X-ray fields and tubes"
                         OURS rfnn MODULES libxrl jansson yaml-0.1)
    rfnn_install_library(rfnn_train "Trains and evaluates rfnn's models"
                         OURS rfnn_simulate rfnn MODULES jansson libzip)
    install(TARGETS rfnn_cli)
else()
    list(APPEND unbuilt_headers dose_report.h evaluate.h inspect.h migrate.h procedure_list.h simulate.h
         layout.h simulate_dose.h predict_dose.h dose_map.h savings.h train.h train_scene.h tube.h)
endif()
if(NOT rfnn_has_vulkan)
    list(APPEND unbuilt_headers vulkan.h)
endif()
if(TARGET rfnn_shaderc)
    set_target_properties(rfnn_shaderc PROPERTIES EXPORT_NAME shaderc)
    install(TARGETS rfnn_shaderc EXPORT rfnn LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
if(TARGET rfnn_dicom)
    install(TARGETS rfnn_dicom EXPORT rfnn LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

file(GLOB headers CONFIGURE_DEPENDS include/rfnn/*.h include/rfnn/*.hpp)
foreach(name ${unbuilt_headers})
    list(REMOVE_ITEM headers ${PROJECT_SOURCE_DIR}/include/rfnn/${name})
endforeach()
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/rfnn)
install(DIRECTORY include/radfield3d-nn DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/rfnn)

install(EXPORT rfnn NAMESPACE rfnn:: FILE rfnn-targets.cmake DESTINATION ${package_folder})
configure_package_config_file(cmake/rfnn-config.cmake.in package/rfnn-config.cmake
                              INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR
                              NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(package/rfnn-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/rfnn-config.cmake
              ${PROJECT_BINARY_DIR}/package/rfnn-config-version.cmake DESTINATION ${package_folder})
