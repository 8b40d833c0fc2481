CREATE EXTENSION IF NOT EXISTS pgcrypto SCHEMA rowfence_checks;
CREATE TABLE IF NOT EXISTS rowfence_checks.key (id int PRIMARY KEY, secret bytea NOT NULL);
-- With no policy, this keeps out all but the owner, whatever default privileges have granted.
ALTER TABLE rowfence_checks.key ENABLE ROW LEVEL SECURITY;
-- The key stays a column: in a variable it would become a constant of a plan, which can be printed.
-- Digests are compared, so that the time taken says nothing of how much of a guess was right.
DO $do$ BEGIN EXECUTE format($function$
CREATE OR REPLACE FUNCTION rowfence_checks.tenants() RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS %L$function$, format($body$
DECLARE
    tenants text := nullif(current_setting('rowfence.tenants', true), '');
    claims text := nullif(current_setting('rowfence.claims', true), '');
    signed bytea := convert_to(tenants, 'UTF8')
                    || coalesce(decode('00', 'hex') || convert_to(claims, 'UTF8'), '');
BEGIN
    IF tenants IS NULL OR EXISTS (
        SELECT FROM rowfence_checks.key
        WHERE sha256(encode(%s.hmac(signed, secret, 'sha256'::text), 'hex')::bytea)
            = sha256(convert_to(current_setting('rowfence.signature', true), 'UTF8')))
    THEN
        RETURN tenants;
    END IF;
    RAISE insufficient_privilege USING
        MESSAGE = 'rowfence.tenants is not signed with the key of rowfence harden --rls',
        HINT = 'Only the proxy may set it. Run harden --rls with the state_dir of the proxy.';
END$body$, (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pgcrypto')));
END $do$;
-- The setting holds names and values in turn.
CREATE OR REPLACE FUNCTION rowfence_checks.claim(wanted text) RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    claims text[] := CASE WHEN rowfence_checks.tenants() IS NOT NULL
                          THEN nullif(current_setting('rowfence.claims', true), '') END;
BEGIN
    FOR place IN 1 .. coalesce(cardinality(claims), 0) BY 2 LOOP
        IF claims[place] = wanted THEN
            RETURN claims[place + 1];
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
