tenant: 7
rows:
  orgs: id = 7
  accounts: tenant_id = 7
  parts: tenant_id = 7
  tickets: tenant_id = 7
  lines: ticket_id IN (SELECT id FROM tickets WHERE tenant_id = 7)
  marks: >-
    line_id IN (SELECT l.id FROM lines l JOIN tickets t ON t.id = l.ticket_id WHERE tenant_id = 7)
  logs: tenant_id = 7
  '"Odd Notes"': '"Org Id" = ''7'''
defaults:
  accounts: tenant_id
  parts: tenant_id
  tickets: tenant_id
  logs: tenant_id
  '"Odd Notes"': '"Org Id"'
