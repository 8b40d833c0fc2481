rowfence_module(setup USES rowfence_loader rowfence_plan PACKAGES jansson)

file(GLOB_RECURSE queries CONFIGURE_DEPENDS *.sql)
foreach(query ${queries})
    get_filename_component(name ${query} NAME_WE)
    rowfence_embed(rowfence_setup setup_${name}_sql ${query})
endforeach()
