# Every key that format 2 added, each with another value than its default. It is applied and never run.
fluxo: 1
organization: {slug: every-key}
environments: {Production: {}}
groups: {Approvers: {}}
collections: {seen: {}}

credentials:
  key: {type: secret, value: made-up, verify_token: made-up, rate: {times: 2, per: 1s}}
  erp:
    type: database
    engine: mysql
    host: db.example.com
    port: 3307
    name: erp
    username: ann
    password: made-up
    tls: verify
    ca_certificate: |
      -----BEGIN CERTIFICATE-----
      MIIBfDCCASGgAwIBAgIULf3hSWHtFHAa65v0jIrfB3VG0jAwCgYIKoZIzj0EAwIw
      EjEQMA4GA1UEAwwHZXhhbXBsZTAgFw0yNjEyMjkxNjQzNTBaGA8yMTI2MTIwNTE2
      NDM1MFowEjEQMA4GA1UEAwwHZXhhbXBsZTBZMBMGByqGSM49AgEGCCqGSM49AwEH
      A0IABBxNh5tmAiGeWq+UQR6n0FAV29a3kcIFNPpgBruEuS2kuEFFfZ69SKKsHxeG
      YxJaBMfWZBXz6SEaqx74F36GwB2jUzBRMB0GA1UdDgQWBBRMd1CWP70whf3l7SzX
      9g+BLbsb+zAfBgNVHSMEGDAWgBRMd1CWP70whf3l7SzX9g+BLbsb+zAPBgNVHRMB
      Af8EBTADAQH/MAoGCCqGSM49BAMCA0kAMEYCIQCtgkrXavcUrvb4lPYQFiVsSOx8
      YCaf8kd/IpytjixzEQIhAMhjj48+ONyOB5l0rOxQVuiWnbMEtc7Dqfe5XsoszezO
      -----END CERTIFICATE-----
  crm:
    type: oauth2
    authorize_url: https://crm.example.com/authorize
    token_url: https://crm.example.com/token
    token_parameters: {audience: crm}
    client_id: app
    client_secret: made-up
    client_auth: body
    refresh_token: made-up
    scopes: [read]
  dropbox: {type: dropbox, account: ann@example.com, client_id: app, client_secret: made-up, refresh_token: made-up, scopes: [files.content.read]}
  google: {type: google, account: ann@example.com, client_id: app, client_secret: made-up, refresh_token: made-up, use_for: [http], scopes: [openid]}
  microsoft: {type: microsoft, account: ann@example.com, client_id: app, client_secret: made-up, refresh_token: made-up, use_for: [http], scopes: [openid]}

workflows:
  child:
    several_triggers: true
    parameters: {Data: {type: Any, optional: true}}
    steps: [{name: give-up, action: fail, with: {message: "No"}}]
  all:
    parameters: {Data: {type: Any}}
    steps:
      - {name: reply, action: respond, with: {status: 201, headers: {X-Desk: north}, json: {ok: true}}}
      - {name: reply-in-words, action: respond, with: {body: Thanks}}
      - {name: values, action: set, sensitive: true, with: {total: "{= 1 + 2}"}}
      - name: call
        for_each: "{Data.lines}"
        as: Line
        parallel: 4
        on_error: continue
        fail_if: "{Result.status} == 202"
        action: http
        with:
          url: "{Line.url}"
          hosts: [erp.example.com]
          query: {place: "{Loop.index}"}
          accept: [302]
          form: {line: "{Line}"}
          form_style: brackets
          cookies: {desk: north}
      - name: pages
        repeat: {until: "not {Steps.pages.items}", every: 1m, max: 5, collect: "{Steps.pages.items}"}
        action: list_items
        with: {collection: seen, prefix: a, after: a1, limit: 5}
      - {name: put, action: put_item, with: {collection: seen, key: a, value: 1, only_new: true, expires_after: 1d}}
      - {name: get, action: get_item, with: {collection: seen, key: a}}
      - {name: delete, action: delete_item, with: {collection: seen, key: a}}
      - {name: child, action: workflow, with: {workflow: child, parameters: {Data: 1}, wait: false}}
      - {name: paid, action: wait_for, with: {trigger: rows, subject: "{Data.id}", timeout: 3d}}
      - {name: store, action: sql, with: {credential: erp, query: "SELECT :id", parameters: {id: 1}, timeout: 5s}}
      - name: ask
        action: approval
        with: {group: Approvers, question: Well?, new_approver: true, notify: false, remind_after: 2d}
      - name: mail
        action: email
        with: {to: a@example.com, cc: b@example.com, bcc: c@example.com, reply_to: d@example.com, subject: Hello, text: Hello}
      - {name: block, when: "true", steps: [{name: inner, action: log, with: {message: Noted}}]}
    output: {done: true}

triggers:
  hook:
    kind: webhook
    environment: Production
    credential: key
    throttle: {times: 2, per: 1s}
    with:
      auth: meta
      any_content_type: true
      challenge: validationToken
      json_field: payload
      origins: ["https://shop.example.com"]
      respond: {within: 9s}
      reply: {status: 202, content_type: text/xml, body: <Response/>}
    routes: [{workflow: all, parameter: Data}]
  api:
    kind: poll
    environment: Production
    credential: key
    batch: {size: 10, within: 1m}
    with:
      url: https://crm.example.com/contacts
      query: {since: "{Cursor}"}
      headers: {X-Desk: north}
      credential_header: X-Key
      list: "{Page.results}"
      id: "{Item.key}"
      version: "{Item.updated}"
      cursor: "{Item.updated}"
      next: "{Page.next}"
      max_items: 50
      max_response_size: 1MB
      start: all
    routes: &child [{workflow: child, parameter: Data}]
  api-by-query:
    kind: poll
    environment: Production
    with: {url: "https://crm.example.com/a", id: "{Item.id}", next_query: {after: "{Page.after}"}}
    routes: *child
  api-by-body:
    kind: poll
    environment: Production
    with: {url: "https://crm.example.com/b", id: "{Item.id}", method: POST, json: {all: true}, next_json: {after: "{Page.after}"}}
    routes: *child
  rows:
    kind: sql
    environment: Production
    credential: erp
    subject: "{Item.order_id}"
    with:
      query: SELECT * FROM payments
      id: number
      version: changed
      cursor: changed
      overlap: 1m
      max_items: 50
      max_content_size: 1MB
      start: all
    routes: []
