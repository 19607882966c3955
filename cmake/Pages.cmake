# rfnn_embed(TARGET FILE HEADER PART...) gives the target HEADER, which holds the bytes of FILE.
function(rfnn_embed target file header)
    set(header ${PROJECT_BINARY_DIR}/generated/pages/${header})
    set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
    add_custom_command(
        OUTPUT ${header}
        COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/${file} -DOUTPUT=${header} -P ${script}
        DEPENDS ${PROJECT_SOURCE_DIR}/${file} ${ARGN} ${script}
        VERBATIM)
    target_sources(${target} PRIVATE ${header})
    target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated/pages)
endfunction()

# rfnn_embed_page(TARGET NAME) gives the target NAME_page.h, which holds web/NAME.html.
function(rfnn_embed_page target name)
    file(GLOB parts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/*)
    rfnn_embed(${target} web/${name}.html ${name}_page.h ${parts})
endfunction()

# The command's pictures have the pages' colours: dose_stops.inc holds them as the rows of a C array.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS web/colours.js)
file(READ web/colours.js colours)
string(REGEX MATCH "const DOSE_STOPS = \\[([^;]*)\\];" stops "${colours}")
string(REGEX REPLACE "\\[([0-9, ]+)\\]" "{\\1}" stops "${CMAKE_MATCH_1}")
file(CONFIGURE OUTPUT generated/pages/dose_stops.inc CONTENT "${stops}")
