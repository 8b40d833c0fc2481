tenant: 7
claims: {user: 1, level: 2}

rows:
  projects: &own org = 7
  members: *own
  hits: &project project_id IN (SELECT id FROM projects WHERE org = 7)
  reviews: *project
  users: id IN (1, 2, 4)
  avatars: user_id IN (1, 2, 4)
  templates: org = 7 OR org IS NULL
  fields: template_id IN (SELECT id FROM templates WHERE org = 7 OR org IS NULL)
  themes: org = 7 OR is_global
  docs: org = 7 AND (is_public OR owner_id = 1)
  comments: doc_id IN (SELECT id FROM docs WHERE org = 7 AND (is_public OR owner_id = 1))
  drafts: >-
    state <> 'binned' AND doc_id IN (SELECT id FROM docs WHERE org = 7 AND (is_public OR owner_id = 1))
  replies: comment_id = 1 AND NOT is_spam
  pins: *own
  files: org = 7 AND meta ~ '[12]}'
  versions: file_id IN (SELECT id FROM files WHERE org = 7 AND meta ~ '[12]}')
  events: org = 7 AND actor_id = 1
  articles: is_published
  accounts: *own
  invoices: *own
  counters: *own
  grants: *own
  teams: org = 7 AND id <> 2
  shifts: team_id IN (SELECT id FROM teams WHERE org = 7 AND id <> 2)
  agents: id IN (1, 3)
  salaries: *own

defaults:
  projects: org
  members: org
  templates: org
  themes: org
  docs: org
  pins: org
  files: org
  events: org
  grants: org
  teams: org
  salaries: org
