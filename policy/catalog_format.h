/*
 * A snapshot is a run of records in the order of their oids, so that one object's can be replaced.
 * Each is a row of catalog_snapshot.sql: the oid, the section, and a list. Numbers are four bytes,
 * in network order.
 */
#pragma once

/* Each runs with search_path set to pg_catalog alone. */
extern const char catalog_snapshot_sql[];
extern const char catalog_version_sql[];
extern const char catalog_dependents_sql[];

enum catalog_section {
    SECTION_DATABASE = 'd',
    SECTION_SCHEMA = 's',
    SECTION_RELATION = 'r',
    SECTION_UNREAD = 'u', /* a lock kept part of the relation from being read */
    SECTION_INDEX_KEYS = 'i',
    SECTION_TYPE = 't',
    SECTION_FUNCTION = 'f',
    SECTION_OPERATOR = 'o',
    SECTION_CAST = 'c',
    SECTION_PART = 'p',
};

/* The first byte of a value, and what follows it. */
enum catalog_tag {
    TAG_NOTHING = 0, /* null, false or an empty list */
    TAG_TRUE,
    TAG_NUMBER, /* four bytes */
    TAG_TEXT,   /* up to a NUL */
    TAG_LIST,   /* its length in bytes, and its values */
};
