schemas: [public]
tenant_column: org
only_listed: true
tables:
  users: {referenced_by: [members.user_id, reviews.reviewer_id]}
  avatars: {through: user_id}
  members: {}
  projects: {}
  hits: {through: project_id, references: projects.id}
  reviews: {through: project_id, references: projects.id}
  templates: {shared_when: "org IS NULL"}
  fields: {through: template_id}
  themes: {shared_when: is_global}
  docs: {visible_when: "is_public OR owner_id = claim('user')::int"}
  comments: {through: doc_id, write: [insert]}
  drafts: {through: doc_id, visible_when: "state <> 'binned'"}
  replies: {through: comment_id, visible_when: NOT is_spam}
  pins: {}
  files: {visible_when: "(meta::jsonb ->> 'level')::int <= claim('level')::int"}
  versions: {through: file_id}
  events: {visible_when: "actor_id = claim('user')::int"}
  articles: {shared: true, visible_when: is_published}
  accounts: {}
  invoices: {write: false}
  counters: {write: [update]}
  grants: {accept: [grants_fallback_id_fkey]}
  teams: {visible_when: "id <> claim('level')::int AND ends_at > now()"}
  shifts: {through: team_id, references: teams.id}
  agents: {referenced_by: [shifts.agent_id], shared_when: is_bot, visible_when: "abs(id) <> 4"}
  salaries: {visible_when: "claim('level') = '2'"}
  doc_owners: {}
  file_levels: {}
  not_yet_created: {deny: true}
