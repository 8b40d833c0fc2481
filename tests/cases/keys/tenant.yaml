tenant: 7

rows:
  projects: &own org_id = 7
  folders: *own
  tickets: &project project_id IN (SELECT id FROM projects WHERE org_id = 7)
  lines: *project
  nodes: *own
  visits: *own
  meters: *own
  seats: *own
  pages: *own
  labels: *own
  stickers: *own
  assets: *own
  loans: asset_id IN (SELECT id FROM ONLY assets WHERE org_id = 7)

defaults:
  projects: org_id
  folders: org_id
  nodes: org_id
  visits: org_id
  assets: org_id
  pages: org_id
  stickers: org_id
