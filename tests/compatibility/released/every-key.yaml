# Every key of format 1, each with another value than its default. It is applied and never run.
fluxo: 1
organization: {slug: every-key, name: Every key, timezone: Europe/Amsterdam, alarm_workflow: alarm}

environments:
  Production: {variables: {desk: Rotterdam, limit: 12.50, chat: {credential: key}}}
  Test: {}

groups: {Staff: {}, Approvers: {}}

credentials:
  key: {type: secret, value: {env: SHOP_KEY}, previous: old-key, previous_until: "2027-03-01T12:00Z"}
  signing: {type: secret, value: whsec_MDEyMzQ1Njc4OWFiY2RlZg==, hosts: ["*.example.com"]}
  login: {type: basic, username: ann, password: made-up}
  by-environment:
    type: basic
    username: ann
    environments: {Production: {password: one}, Test: {password: two, username: tester}}
  mailbox: {type: imap, host: mail.example.com, port: 1143, security: starttls, username: ann, password: made-up}
  line: {type: line, channel_secret: made-up, access_token: made-up, api_url: "https://line.example.com"}
  dropbox: {type: dropbox, account: ann@example.com, client_id: app, client_secret: made-up, refresh_token: made-up}
  google:
    type: google
    account: ann@example.com
    client_id: app
    client_secret: made-up
    refresh_token: made-up
    use_for: [gmail, drive, imap]
  google-robot:
    type: google
    account: ann@example.com
    service_account_key: {env: ROBOT_KEY}
  microsoft:
    type: microsoft
    account: ann@example.com
    client_id: app
    client_secret: made-up
    refresh_token: made-up
    use_for: [graph_mail, imap]
  microsoft-app:
    {type: microsoft, account: ann@example.com, client_id: app, client_secret: made-up, tenant: example.com, app_only: true}

types:
  Line: {type: object, properties: {Quantity: {type: integer, minimum: 1}}}
  Order: {type: object, required: [id], properties: {id: {type: string}, lines: {type: array, items: {$ref: Line}}}}

channels:
  shop:
    name: The shop
    environment: Production
    credential: line
    audiences: [gold]
    campaigns: {spring: {url: "https://shop.example.com/spring"}}
    attributes: {name: Text, spent: Number, points: Integer, adult: Boolean, born: Date, seen: DateTime}

workflows:
  alarm:
    parameters: {Alarm: {type: Any}}
    steps: &note [{name: note, action: log, with: {message: Noted}}]
  any: {several_triggers: true, parameters: {Data: {type: Any, optional: true}}, steps: *note}
  draft: {active: false, publish: false, steps: *note}
  claim:
    name: Claim
    parameters:
      Customer: {type: Text, pattern: "^C", min_length: 2, max_length: 20}
      Amount: {type: Number, minimum: 0.5, maximum: 1000}
      Size: {type: Text, choices: [S, L], default: S}
      Colour: {type: Text, choices: [red, blue], default: red}
      Reason: {type: Text, optional: true}
      Receipt: {type: File, optional: true}
    form:
      title: Expense claim
      description: Get back what you paid.
      fields:
        - Customer
        - {parameter: Amount, label: Euros, help: With tax.}
        - {parameter: Size, widget: radio}
        - {parameter: Colour, widget: select}
        - {parameter: Reason, widget: textarea}
        - {parameter: Receipt, max_size: 10MB}
    steps:
      - {name: review, action: approval, with: {group: Approvers, question: "Pay {Amount}?", timeout: 7d}}
  actions:
    parameters: {Order: {type: Order}, Copies: {type: Integer, default: 1}, Scan: {type: File, optional: true}}
    steps:
      - {name: note, action: log, when: "{Copies} > 1", with: {message: "{Order.id} at {Env.desk}"}}
      - {name: rest, action: wait, with: {for: 90s}}
      - {name: until, action: wait, with: {until: "2027-03-01T06:00Z"}}
      - name: json
        action: http
        retries: {for: 24h}
        with:
          method: PUT
          url: "https://erp.example.com/{Order.id}"
          headers: {X-Desk: "{Env.desk}"}
          json: {order: "{Order}", price: 1.50}
          credential: key
          credential_header: X-Key
          sign_with: signing
          timeout: 10s
          max_response_size: 500KB
      - {name: form, action: http, retries: 5, with: {url: "https://erp.example.com", form: {id: "{Order.id}"}}}
      - {name: body, action: http, with: {url: "https://erp.example.com", body: "{Order.id}", credential: login}}
      - {name: parts, action: http, with: {url: "https://erp.example.com", multipart: {scan: "{Scan}"}}}
      - name: mail
        action: email
        with: {to: [ann@example.com], subject: Order, text: "{Order.id}", html: "<b>{Order.id}</b>", attachments: ["{Scan}"]}
      - {name: task, action: celery_task, with: {task: shop.book, queue: shop, kwargs: {id: "{Order.id}"}}}
      - {name: set, action: set_attributes, with: {channel: shop, contact: "{Order.id}", attributes: {points: 1, name: null}}}
      - {name: join, action: add_to_audience, with: {channel: shop, contact: "{Order.id}", audience: gold}}
      - {name: leave, action: remove_from_audience, with: {channel: shop, contact: "{Order.id}", audience: gold}}
      - {name: say, action: line_push, with: {channel: shop, contact: "{Order.id}", text: Hello}}
      - {name: push, action: line_push, with: {channel: shop, contact: "{Order.id}", messages: [{type: text, text: Hello}]}}
    on_failure:
      - {name: tell, action: log, with: {message: "{Run.error.message}"}}

triggers:
  orders:
    name: New order
    kind: webhook
    environment: Production
    enabled: false
    use_draft: true
    credential: key
    items: "{Item.orders}"
    with:
      auth: hmac
      hmac: {header: X-Mac, algorithm: sha512, encoding: base64, prefix: "mac="}
      data_type: form
      schema: {type: object}
      methods: [PUT, PATCH]
      event_id: "{Item.id}"
    condition: '{Item.id} != ""'
    subject: "{Item.id}"
    frequency: {times: 3, per: 7d}
    cooldown: 5m
    delay: 2h
    recheck: true
    expires_after: 1d
    cancel_on: [changes]
    expect_every: 2d
    routes:
      - {filter: '{Item.id} == "1"', workflow: actions, parameter: Order, parameters: {Copies: 2}}
      - {steps: *note}
  changes:
    kind: webhook
    environment: Production
    with: {auth: none, data_type: xml}
    subject: "{Item.id}"
    frequency: once
    debounce: 30s
    routes: []
  morning:
    kind: timer
    environment: Production
    schedule: {cron: "0 6 * * 1-5"}
    timezone: Asia/Bangkok
    concurrency: 2
    with: {catch_up: latest, overlap: skip}
    routes: &any [{workflow: any, parameter: Data}]
  claim:
    kind: form
    environment: Production
    with: {submitters: {groups: [Staff], users: [ann]}, contact: {channel: shop, field: Customer}}
    routes: [{workflow: claim}]

  news:
    kind: feed
    environment: Production
    credential: login
    schedule: {every: 1d, from: "2027-03-01T06:00"}
    demands: [office]
    with: {url: "https://news.example.com/feed", max_items: 20, start: all, max_content_size: 1MB}
    routes: *any
  folder:
    kind: folder
    environment: Production
    with:
      {folders: [/srv/inbox], quiet_for: 10s, max_items: 20, start: all, max_content_size: 1MB, recursive: true,
       changes: [created, moved], pattern: "a-*", extensions: [pdf], mime_types: [image/*], min_size: 1KB,
       max_size: 2MB, include_content: true}
    routes: *any
  drive:
    kind: drive
    environment: Production
    credential: google
    with:
      {folders: [root], max_items: 20, start: all, max_content_size: 1MB, recursive: true, changes: [modified],
       pattern: "a-*", extensions: [pdf], mime_types: [image/*], min_size: 1KB, max_size: 2MB, include_content: true}
    routes: *any
  dropbox:
    kind: dropbox
    environment: Production
    credential: dropbox
    with:
      {folders: [/Invoices], max_items: 20, start: all, max_content_size: 1MB, recursive: true, changes: [deleted],
       pattern: "a-*", extensions: [pdf], mime_types: [image/*], min_size: 1KB, max_size: 2MB, include_content: true}
    routes: *any
  imap:
    kind: imap
    environment: Production
    credential: mailbox
    with: &mail
      {folder: Orders, from: ["@example.com"], to: [ann@example.com], subject: [order], unread_only: true,
       has_attachment: true, include_content: false, max_items: 20, start: all, max_content_size: 1MB}
    routes: *any
  outlook: {kind: graph_mail, environment: Production, credential: microsoft, with: *mail, routes: *any}
  gmail:
    kind: gmail
    environment: Production
    credential: google
    with:
      {folder: Orders, from: ["@example.com"], to: [ann@example.com], subject: [order], unread_only: true,
       has_attachment: false, include_content: false, max_items: 20, start: all, max_content_size: 1MB,
       query: "filename:pdf"}
    routes: *any

  points: {kind: attribute_change, environment: Production, with: {channel: shop, keys: [points]}, routes: *any}
  left:
    {kind: audience_membership, environment: Production, with: {channel: shop, audience: gold, change: removed}, routes: *any}
  clicked: {kind: campaign_click, environment: Production, with: {channel: shop, campaign: spring}, routes: *any}
  followed: {kind: friend_track_event, environment: Production, with: {channel: shop, event: follow}, routes: *any}
  submitted: {kind: form_submitted, environment: Production, with: {channel: shop, form: claim}, routes: *any}
  birthdays:
    kind: contact_schedule
    environment: Production
    schedule: {cron: "0 9 * * *"}
    with: {channel: shop, audience: gold, catch_up: all}
    routes: *any
