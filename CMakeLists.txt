cmake_minimum_required(VERSION 3.21)
file(STRINGS include/rfnn/base.h version_line REGEX "define RFNN_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(rfnn VERSION ${version} LANGUAGES C)

include(CMakeDependentOption)
cmake_dependent_option(RFNN_TOOLS "Build training, simulation and the command line, not just librfnn"
                       ${PROJECT_IS_TOP_LEVEL} "NOT WIN32" OFF)
cmake_dependent_option(RFNN_TABLES "Build the readers of text tables, which need libcsv, into librfnn"
                       ON "NOT RFNN_TOOLS" ON)
option(RFNN_INSTALL "Build the shared libraries too, and add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(RFNN_TESTS "Build the tests and benchmarks" OFF)
option(RFNN_PYTHON "Lay out the Python package in the build folder, for the tests" OFF)
option(RFNN_WERROR "Treat warnings as errors" OFF)
option(RFNN_SANITIZE "Build with ASan and UBSan" OFF)

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Kernels.cmake)

find_package(PkgConfig REQUIRED)
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET libprotobuf-c)
find_package(Threads REQUIRED)

# rfnn_sources(TARGET FOLDER...) adds the C files of folders under src/.
function(rfnn_sources target)
    foreach(folder ${ARGN})
        file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.c)
        target_sources(${target} PRIVATE ${sources})
    endforeach()
endfunction()

# librfnn: what a renderer links.
add_library(rfnn STATIC)
rfnn_sources(rfnn base graph exposure pose dose formats formats/rf3 formats/rf3m formats/volumes
             formats/onnx backends/cpu layers optimiser modules signature upstream/package
             runtime)
rfnn_add_kernels(rfnn)
target_include_directories(rfnn PUBLIC include PRIVATE src)
target_link_libraries(rfnn PRIVATE PkgConfig::protobuf_c Threads::Threads m ${CMAKE_DL_LIBS})
if(RFNN_TABLES)
    find_library(csv csv REQUIRED)
    find_path(csv_headers csv.h REQUIRED)
    rfnn_sources(rfnn formats/tables)
    target_include_directories(rfnn SYSTEM PRIVATE ${csv_headers})
    target_link_libraries(rfnn PRIVATE ${csv})
endif()
if(WIN32)
    rfnn_sources(rfnn base/windows)
else()
    rfnn_sources(rfnn base/posix)
    find_library(pthreadpool pthreadpool REQUIRED)
    target_link_libraries(rfnn PRIVATE ${pthreadpool})
endif()
include(cmake/Models.cmake)
include(cmake/Onnx.cmake)
include(cmake/Gpu.cmake)
include(cmake/Ort.cmake)

if(NOT RFNN_TOOLS)
    include(cmake/Install.cmake)
    return()
endif()
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(popt REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.73)
include(cmake/Pages.cmake)

include(cmake/Simulate.cmake)

# librfnn_train: datasets, scores, reports and training.
add_library(rfnn_train STATIC)
rfnn_sources(rfnn_train formats/safetensors data metrics evaluation report models models/choice
             upstream/models upstream/scoring upstream/convert)
rfnn_sources(rfnn_train train train/config train/loss train/input train/batches train/step train/run
             train/distributed upstream/losses scene_training scene_training/network)
rfnn_embed_page(rfnn_train report)
target_include_directories(rfnn_train PRIVATE src)
target_link_libraries(rfnn_train PUBLIC rfnn_simulate rfnn PRIVATE PkgConfig::jansson PkgConfig::zip m)

file(GLOB sources CONFIGURE_DEPENDS cli/*.c cli/view/*.c)
add_executable(rfnn_cli ${sources})
rfnn_embed_page(rfnn_cli viewer)
rfnn_embed_page(rfnn_cli dose)
rfnn_embed(rfnn_cli scripts/convert_checkpoint.py convert_checkpoint.inc)
set_target_properties(rfnn_cli PROPERTIES OUTPUT_NAME rfnn)
target_link_libraries(rfnn_cli PRIVATE rfnn_train rfnn_simulate PkgConfig::popt PkgConfig::jansson
                      PkgConfig::microhttpd m)
include(cmake/Cairo.cmake)
include(cmake/Mpi.cmake)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source ${examples})
    get_filename_component(name ${source} NAME_WE)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE rfnn m)
endforeach()
target_link_libraries(example_dose PRIVATE rfnn_simulate)

if(rfnn_has_vulkan)
    find_library(vulkan_loader vulkan HINTS ${RFNN_VULKAN_PREFIX}/lib NO_CACHE)
    pkg_check_modules(png IMPORTED_TARGET libpng) # only these examples use it directly
endif()
if(vulkan_loader AND png_FOUND)
    foreach(name render texture)
        add_executable(example_${name} examples/${name}/${name}.c examples/vulkan/gpu.c)
        target_link_libraries(example_${name} PRIVATE rfnn ${vulkan_loader} PkgConfig::png m)
    endforeach()
endif()

if(SKBUILD OR RFNN_PYTHON)
    add_subdirectory(python)
endif()
if(NOT SKBUILD)
    include(cmake/Install.cmake)
endif()

if(RFNN_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
    if(TARGET rfnn_shaderc) # which a program seeks beside itself
        foreach(folder tests bench)
            file(CREATE_LINK ../librfnn_shaderc.so ${PROJECT_BINARY_DIR}/${folder}/librfnn_shaderc.so
                 SYMBOLIC)
        endforeach()
    endif()
endif()
