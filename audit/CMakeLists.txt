# A program takes only the objects that it calls, so the writer brings in nothing but Nettle.
rowfence_module(audit USES rowfence_common rowfence_state Threads::Threads
                PACKAGES nettle libcurl libevent_core libevent_extra jansson)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/report/page)
# They become one script, in this order.
set(page_scripts text sqlstates records view totals table record reports controls main)
list(TRANSFORM page_scripts REPLACE ".+" "${page}/\\0.js")
rowfence_embed(rowfence_audit page_body ${page}/page.html)
rowfence_embed(rowfence_audit page_style ${page}/page.css)
rowfence_embed(rowfence_audit page_script ${page_scripts})
