tenant: 7
rows:
  notes: tenant_id = 7
defaults:
  notes: tenant_id
