# A program takes only the objects that it calls, so the writer brings in nothing but Nettle.
rowfence_module(audit USES rowfence_common rowfence_state Threads::Threads
                PACKAGES nettle libcurl libevent_core libevent_extra jansson)

rowfence_embed(rowfence_audit page_body ${CMAKE_CURRENT_SOURCE_DIR}/report/page.html)
rowfence_embed(rowfence_audit page_style ${CMAKE_CURRENT_SOURCE_DIR}/report/page.css)
rowfence_embed(rowfence_audit page_script ${CMAKE_CURRENT_SOURCE_DIR}/report/page.js)
