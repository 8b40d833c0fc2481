# A program takes only the objects that it calls, so the writer brings in nothing but libcrypto.
rowfence_module(audit USES rowfence_common rowfence_state Threads::Threads
                PACKAGES libcrypto libcurl libevent_core libevent_extra jansson)

rowfence_embed(rowfence_audit page_body ${CMAKE_CURRENT_SOURCE_DIR}/report/page.html)
rowfence_embed(rowfence_audit page_style ${CMAKE_CURRENT_SOURCE_DIR}/report/page.css)
rowfence_embed(rowfence_audit page_script ${CMAKE_CURRENT_SOURCE_DIR}/report/page.js)
