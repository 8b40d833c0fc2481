-- Every sixth row is tenant 7's, and is the same in both worlds. The setting worlds.is_second picks
-- the other rows' values.
--
-- What the promise lets a tenant learn must be equal in both. So every value keeps its width and its
-- place in its column's order, and none repeats: sizes, distinct counts and correlations stay, and no
-- column has most common values. Only the histograms move.

CREATE TEMP VIEW source AS
    SELECT g, CASE WHEN side = 1 THEN 7 ELSE 8 + g % 2 END AS tenant, ROW(
        letter || digits || '@x', upper(letter) || digits, base + g, base + g, base + g,
        (ARRAY['1', '8', 'c'])[side] || lpad(digits, 31, '0'), numrange(base + g, base + g + 5),
        (ARRAY['10.0.0.', '172.16.0.', '192.168.0.'])[side] || g, ARRAY[base + g],
        jsonb_build_object(letter, digits), letter || digits,
        (ARRAY['1', '2', 'x'])[side] || digits,
        (ARRAY['1', '8', 'x'])[side] || lpad(digits, 31, '0'),
        (ARRAY['2026-01-01', '1900-01-01', '4714-11-24 BC'])[side]::timestamp + g * interval '1 min',
        (ARRAY['2026-01-01', '2100-01-01', '294276-12-31 20:00'])[side]::timestamptz + g * interval '1 min',
        (ARRAY['2026-01-01', '2100-01-01', '5874890-01-01'])[side]::date + g,
        g * (ARRAY[1, 1e300, 1e400])[side],
        (ARRAY[1, -1000, -2147483648])[side] + (g - 1),
        g * (ARRAY[1, 1000, 1e305])[side],
        make_interval(months => (ARRAY[0, 1000, 2147483000])[side] + g))::payload AS payload
    FROM generate_series(1, 144) g, lpad(g::text, 3, '0') digits,
        LATERAL (SELECT CASE WHEN g % 6 = 0 THEN 1
                        ELSE 2 + current_setting('worlds.is_second')::bool::int END) s (side),
        LATERAL (SELECT (ARRAY['b', 'p', 'r'])[side], (ARRAY[0, 50000, 80000])[side]) b (letter, base);

INSERT INTO staff SELECT g, tenant, (payload).* FROM source;
INSERT INTO guests SELECT g, tenant, (payload).* FROM source;
INSERT INTO notes SELECT g, g, (payload).* FROM source;
INSERT INTO logs SELECT g, tenant, (payload).* FROM source;
INSERT INTO gates (tenant_id) VALUES (7), (7), (8);
INSERT INTO steps SELECT generate_series(12, 1, -1) * 6;
INSERT INTO plain_keys VALUES (7, 6);
INSERT INTO paired_keys VALUES (7, 6);
INSERT INTO deferred_keys VALUES (7, 6);

-- Nested too deeply for the stack that a tenant's statement gets.
SET max_stack_depth = '7MB';
INSERT INTO blobs
    SELECT 1, 1, body::json, body::jsonb
    FROM (SELECT CASE WHEN current_setting('worlds.is_second')::bool
                 THEN repeat('[', 30000) || repeat(']', 30000)
                 ELSE '["' || repeat('x', 59996) || '"]' END) s (body);
INSERT INTO blobs VALUES (6, 6, '[1]', '[1]');

DROP TABLE payload CASCADE;
CREATE CAST (varchar AS uuid) WITH INOUT AS IMPLICIT;
