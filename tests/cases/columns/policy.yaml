schemas: [public]
tenant_column: org
tables:
  users:
    hide: [password]
    mask: {email: "'***@' || split_part(email, '@', 2)"}
  cards:
    mask: {digits: "left(label, 1) || last_four(digits)", tags: "ARRAY['tag']"}
  notes: {hide: [org]}
  hooks: {through: post_id, hide: [token], mask: {hint: "NULL"}}
  votes: {through: post_id, hide: [post_id]}
  pins: {hide: [code]}
  people:
    referenced_by: [members.person_id]
    hide: [hash]
    mask: {phone: "CASE WHEN id = claim('user')::int THEN phone ELSE right(phone, 2) END"}
  themes: {shared_when: org IS NULL, hide: [org]}
  docs: {visible_when: "is_public OR owner_id = claim('user')::int", hide: [owner_id]}
  plans: {shared: true, hide: [cost], mask: {contact: "'sales'"}}
  logs: {hide: [address]}
  plan_names: {shared: true}
  plan_contacts: {shared: true}
  plan_json: {shared: true}
  price_list: {shared: true, hide: [margin], mask: {code: "substr(code, 8)"}}
functions: [first_plan, describe, card_text]
