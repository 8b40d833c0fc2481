# A program takes only the objects that it calls, so only jwt/ brings in Jansson and libcurl.
rowfence_module(state USES rowfence_common Threads::Threads
                PACKAGES libcrypto nettle jansson "libcurl>=7.84")
