-- Ids interleave: id % 3 = 1 is tenant 7's, 0 is tenant 3's, 2 is tenant 9's.

CREATE TEMP VIEW source AS
    SELECT g, (ARRAY[3, 7, 9])[g % 3 + 1] AS tenant, CASE g % 3
        WHEN 1 THEN ROW(nullif(g % 5, 3), CASE WHEN g <> 13 THEN 'own' || g % 4 END,
            (enum_range(NULL::mood))[g / 3 % 3 + 1], g / 2.0, (g % 7)::text,
            (ARRAY['year', 'day'])[g % 2 + 1], (ARRAY['own%', 'own1', '.*'])[g / 3 % 3 + 1],
            g % 4 + 1, g, g % 6 + 0.5, jsonb_build_array(g % 4, 2), ARRAY[g % 5, 1],
            date '2026-01-01' + g, timestamp '2026-01-01 10:00' + g * interval '1 day', g % 3 + g % 2,
            g / 4.0, CASE g WHEN 10 THEN 0 ELSE 1 END)::bait
        ELSE ROW(g % 6, 'CANARY' || g % 4, (enum_range(NULL::mood))[g / 3 % 3 + 1], g / 2.0,
            'CANARY' || g, 'CANARY' || g, '%(CANARY%\', 0, 9223372036854775807, 31337e400,
            '"CANARY"', '{{31337}, {31337}}', '5800000-01-01',
            (ARRAY['294276-12-31 23:00', 'infinity'])[g / 3 % 2 + 1], -2147483648,
            (ARRAY['1.7e308', '1e-320', 'NaN'])[g / 3 % 3 + 1], 1)::bait
        END AS bait
    FROM generate_series(1, 18) g;

INSERT INTO orgs SELECT tenant, (bait).* FROM source WHERE g <= 3;
INSERT INTO regions VALUES (1, 1, 'own1', 0.5), (2, 2, 'north', 2), (3, NULL, NULL, 4.5);
INSERT INTO accounts
    SELECT g, tenant, CASE WHEN g > 6 THEN g - 6 END, nullif(g % 4, 0), (bait).* FROM source;
INSERT INTO parts SELECT tenant, (g + 2) / 3, (bait).* FROM source WHERE g <= 12;
INSERT INTO tickets
    SELECT g, CASE WHEN g <= 15 THEN (g - 1) % 9 + 1 END, nullif(g % 5, 0), (bait).*, tenant
    FROM source;
INSERT INTO lines SELECT g, (g - 1) % 12 + 1, (bait).* FROM source;
INSERT INTO marks SELECT g, CASE WHEN g <> 15 THEN (g - 1) % 6 + 1 END, (bait).* FROM source
    WHERE g <= 15;
INSERT INTO logs SELECT g, CASE WHEN g <> 6 THEN tenant END, (bait).* FROM source WHERE g <= 15;
INSERT INTO "Odd Notes" SELECT g, tenant, (bait).* FROM source WHERE g <= 6;
INSERT INTO old_notes SELECT g, tenant, (bait).* FROM source WHERE g BETWEEN 7 AND 12;

SELECT setval(oid, 1000) FROM pg_class WHERE relkind = 'S';
DROP TABLE bait CASCADE;
