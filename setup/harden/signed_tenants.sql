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
BEGIN
    IF tenants IS NULL OR EXISTS (
        SELECT FROM rowfence_checks.key
        WHERE sha256(encode(%s.hmac(convert_to(tenants, 'UTF8'), secret, 'sha256'::text),
                            'hex')::bytea)
            = sha256(convert_to(current_setting('rowfence.signature', true), 'UTF8')))
    THEN
        RETURN tenants;
    END IF;
    RAISE insufficient_privilege USING
        MESSAGE = 'rowfence.tenants is not signed with the key of rowfence harden --rls',
        HINT = 'Only the proxy may set it. Run harden --rls with the state_dir of the proxy.';
END$body$, (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pgcrypto')));
END $do$;
