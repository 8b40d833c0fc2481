tenant: 7
claims: {most: 1000000}
rows:
  orgs: id = 7
  regions: id NOT IN (11, 12)
  accounts: tenant_id = 7 AND coalesce(big, 0) < 1000000
  parts: tenant_id = 7
  tickets: tenant_id = 7
  lines: ticket_id IN (SELECT id FROM tickets WHERE tenant_id = 7)
  marks: >-
    line_id IN (SELECT l.id FROM lines l JOIN tickets t ON t.id = l.ticket_id WHERE tenant_id = 7)
  logs: tenant_id = 7
  '"Odd Notes"': '"Org Id" = ''7'' AND coalesce(code, '''') !~ ''^CAN'''
defaults:
  accounts: tenant_id
  parts: tenant_id
  tickets: tenant_id
  logs: tenant_id
  '"Odd Notes"': '"Org Id"'

columns: >-
  ALTER TABLE regions DROP tenant_id;
  ALTER TABLE accounts DROP secret;
  ALTER TABLE lines DROP secret;
  ALTER TABLE logs DROP secret;
  UPDATE orgs SET label = substr(label, 7), code = substr(code, 7);
  UPDATE tickets SET fuse = fuse - 1000;

shown:
  orgs: >-
    id, n, substr(label, 7), state, ratio, substr(code, 7), unit, pattern, divisor, big, amount, doc,
    tags, day, stamp, low, vast, fuse
  regions: id, n, label, ratio
  accounts: >-
    id, tenant_id, parent_id, region_id, n, label, state, ratio, code, unit, pattern, divisor, big,
    amount, doc, tags, day, stamp, low, vast, fuse
  tickets: >-
    id, account_id, part_id, n, label, state, ratio, code, unit, pattern, divisor, big, amount, doc,
    tags, day, stamp, low, vast, fuse - 1000, tenant_id
  lines: >-
    id, ticket_id, n, label, state, ratio, code, unit, pattern, divisor, big, amount, doc, tags, day,
    stamp, low, vast, fuse
  logs: >-
    id, tenant_id, n, label, state, ratio, code, unit, pattern, divisor, big, amount, doc, tags, day,
    stamp, low, vast, fuse
