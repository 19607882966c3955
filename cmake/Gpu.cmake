# The kernel generator, the CUDA back end, the Vulkan back end where its headers are there, and the choice
# among them. Nothing is linked: drivers and compilers are opened at run time.
option(RFNN_VULKAN "Build the Vulkan back end if the headers of Vulkan and shaderc are found" ON)
set(RFNN_VULKAN_PREFIX "" CACHE PATH "A folder whose include/ and lib/ have a newer Vulkan and shaderc")

# Each kernel's text becomes a row {"name", text} of a table.
file(GLOB kernel_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/*/kernels/*.inc
     ${PROJECT_SOURCE_DIR}/src/backends/*/kernels/*.glsl ${PROJECT_SOURCE_DIR}/src/backends/*/kernels/*.cuh
     ${PROJECT_SOURCE_DIR}/src/interop/shader/text/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(kernel_rows "")
foreach(path ${kernel_files})
    get_filename_component(name ${path} NAME)
    file(READ ${path} text)
    string(REPLACE "\\" "\\\\" text "${text}")
    string(REPLACE "\"" "\\\"" text "${text}")
    string(REPLACE "\n" "\\n\"\n\"" text "${text}")
    string(APPEND kernel_rows "{\"${name}\",\n\"${text}\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/kernel_texts.h CONTENT "@kernel_rows@" @ONLY)
rfnn_sources(rfnn device device/cuda backends/gpu backends/cuda backends/choice interop/cuda interop/shader)

if(RFNN_VULKAN)
    find_path(vulkan_headers vulkan/vulkan_core.h HINTS ${RFNN_VULKAN_PREFIX}/include NO_CACHE)
    find_path(shaderc_headers shaderc/shaderc.h HINTS ${RFNN_VULKAN_PREFIX}/include NO_CACHE)
endif()
if(NOT vulkan_headers OR NOT shaderc_headers)
    message(STATUS "rfnn: without the Vulkan back end")
    return()
endif()
set(rfnn_has_vulkan ON)
rfnn_sources(rfnn device/vulkan backends/vulkan interop/vulkan)
target_compile_definitions(rfnn PUBLIC RFNN_WITH_VULKAN)
file(RELATIVE_PATH rfnn_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE src/device/vulkan/compiler.c APPEND PROPERTY COMPILE_DEFINITIONS
             RFNN_BIN_TO_LIB="${rfnn_bin_to_lib}")
if(RFNN_VULKAN_PREFIX)
    # Only these folders, so that no other header of the prefix hides the system's.
    file(COPY ${vulkan_headers}/vulkan ${vulkan_headers}/vk_video ${shaderc_headers}/shaderc
         DESTINATION ${PROJECT_BINARY_DIR}/vulkan_headers)
    target_include_directories(rfnn SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/vulkan_headers)
    find_library(shaderc NAMES shaderc_shared shaderc HINTS ${RFNN_VULKAN_PREFIX}/lib NO_CACHE REQUIRED)
    target_compile_definitions(rfnn PRIVATE RFNN_CHOSEN_SHADERC="${shaderc}")
else()
    target_include_directories(rfnn SYSTEM PUBLIC ${vulkan_headers} PRIVATE ${shaderc_headers})
endif()

# Debian 12's libshaderc.so lacks glslang and so cannot be opened, but its static library is sound.
if(NOT RFNN_VULKAN_PREFIX AND NOT WIN32)
    include(CheckLibraryExists)
    set(CMAKE_REQUIRED_QUIET ON)
    check_library_exists(shaderc shaderc_compiler_initialize "" rfnn_shaderc_is_whole)
    pkg_check_modules(shaderc QUIET shaderc_combined glslang spirv SPIRV-Tools)
    if(NOT rfnn_shaderc_is_whole AND shaderc_FOUND)
        add_library(rfnn_shaderc MODULE src/device/vulkan/shaderc/module.c)
        target_link_libraries(rfnn_shaderc PRIVATE -Wl,--exclude-libs,ALL -Wl,--start-group
                              ${shaderc_LINK_LIBRARIES} -Wl,--end-group -l:libstdc++.so.6 m)
        add_dependencies(rfnn rfnn_shaderc)
        if(NOT PROJECT_IS_TOP_LEVEL AND NOT RFNN_INSTALL) # the host's programs may lie anywhere
            target_compile_definitions(rfnn PRIVATE RFNN_BUILT_SHADERC="$<TARGET_FILE:rfnn_shaderc>")
        endif()
    endif()
endif()
