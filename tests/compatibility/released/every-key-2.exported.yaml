fluxo: 1
organization:
  slug: every-key
  name: every-key
  timezone: UTC
  alarm_workflow: null
environments:
  Production:
    variables: {}
groups:
  Approvers: {}
credentials:
  crm:
    type: oauth2
    authorize_url: https://crm.example.com/authorize
    token_url: https://crm.example.com/token
    token_parameters:
      audience: crm
    client_id: app
    client_auth: body
    scopes:
      - read
  dropbox:
    type: dropbox
    account: ann@example.com
    client_id: app
    scopes:
      - files.content.read
  erp:
    type: database
    engine: mysql
    host: db.example.com
    port: 3307
    name: erp
    username: ann
    tls: verify
    ca_certificate: "-----BEGIN CERTIFICATE-----\nMIIBfDCCASGgAwIBAgIULf3hSWHtFHAa65v0jIrfB3VG0jAwCgYIKoZIzj0EAwIw\nEjEQMA4GA1UEAwwHZXhhbXBsZTAgFw0yNjEyMjkxNjQzNTBaGA8yMTI2MTIwNTE2\nNDM1MFowEjEQMA4GA1UEAwwHZXhhbXBsZTBZMBMGByqGSM49AgEGCCqGSM49AwEH\nA0IABBxNh5tmAiGeWq+UQR6n0FAV29a3kcIFNPpgBruEuS2kuEFFfZ69SKKsHxeG\nYxJaBMfWZBXz6SEaqx74F36GwB2jUzBRMB0GA1UdDgQWBBRMd1CWP70whf3l7SzX\n9g+BLbsb+zAfBgNVHSMEGDAWgBRMd1CWP70whf3l7SzX9g+BLbsb+zAPBgNVHRMB\nAf8EBTADAQH/MAoGCCqGSM49BAMCA0kAMEYCIQCtgkrXavcUrvb4lPYQFiVsSOx8\nYCaf8kd/IpytjixzEQIhAMhjj48+ONyOB5l0rOxQVuiWnbMEtc7Dqfe5XsoszezO\n-----END CERTIFICATE-----\n"
  google:
    type: google
    account: ann@example.com
    client_id: app
    use_for:
      - http
    scopes:
      - openid
  key:
    type: secret
    rate:
      times: 2
      per: 1s
  microsoft:
    type: microsoft
    account: ann@example.com
    client_id: app
    use_for:
      - http
    scopes:
      - openid
collections:
  seen: {}
workflows:
  all:
    parameters:
      Data:
        type: Any
    steps:
      - name: reply
        action: respond
        with:
          status: 201
          headers:
            X-Desk: north
          json:
            ok: true
      - name: reply-in-words
        action: respond
        with:
          body: Thanks
      - name: values
        action: set
        with:
          total: '{= 1 + 2}'
        sensitive: true
      - name: call
        action: http
        with:
          url: '{Line.url}'
          query:
            place: '{Loop.index}'
          form:
            line: '{Line}'
          form_style: brackets
          cookies:
            desk: north
          hosts:
            - erp.example.com
          accept:
            - 302
        for_each: '{Data.lines}'
        as: Line
        parallel: 4
        on_error: continue
        fail_if: '{Result.status} == 202'
      - name: pages
        action: list_items
        with:
          collection: seen
          prefix: a
          limit: 5
          after: a1
        repeat:
          until: not {Steps.pages.items}
          every: 1m
          max: 5
          collect: '{Steps.pages.items}'
      - name: put
        action: put_item
        with:
          collection: seen
          key: a
          value: 1
          only_new: true
          expires_after: 1d
      - name: get
        action: get_item
        with:
          collection: seen
          key: a
      - name: delete
        action: delete_item
        with:
          collection: seen
          key: a
      - name: child
        action: workflow
        with:
          workflow: child
          parameters:
            Data: 1
          wait: false
      - name: paid
        action: wait_for
        with:
          trigger: rows
          subject: '{Data.id}'
          timeout: 3d
      - name: store
        action: sql
        with:
          credential: erp
          query: SELECT :id
          parameters:
            id: 1
          timeout: 5s
      - name: ask
        action: approval
        with:
          group: Approvers
          question: Well?
          new_approver: true
          notify: false
          remind_after: 2d
      - name: mail
        action: email
        with:
          to:
            - a@example.com
          cc:
            - b@example.com
          bcc:
            - c@example.com
          reply_to:
            - d@example.com
          subject: Hello
          text: Hello
      - name: block
        when: 'true'
        steps:
          - name: inner
            action: log
            with:
              message: Noted
    output:
      done: true
  child:
    parameters:
      Data:
        type: Any
        optional: true
    steps:
      - name: give-up
        action: fail
        with:
          message: No
    several_triggers: true
triggers:
  api:
    kind: poll
    environment: Production
    credential: key
    with:
      max_items: 50
      start: all
      url: https://crm.example.com/contacts
      query:
        since: '{Cursor}'
      headers:
        X-Desk: north
      credential_header: X-Key
      list: '{Page.results}'
      id: '{Item.key}'
      version: '{Item.updated}'
      cursor: '{Item.updated}'
      next: '{Page.next}'
      max_response_size: 1MB
    routes:
      - workflow: child
        parameter: Data
    batch:
      size: 10
      within: 1m
  api-by-body:
    kind: poll
    environment: Production
    with:
      url: https://crm.example.com/b
      method: POST
      json:
        all: true
      next_json:
        after: '{Page.after}'
    routes:
      - workflow: child
        parameter: Data
  api-by-query:
    kind: poll
    environment: Production
    with:
      url: https://crm.example.com/a
      next_query:
        after: '{Page.after}'
    routes:
      - workflow: child
        parameter: Data
  hook:
    kind: webhook
    environment: Production
    credential: key
    with:
      auth: meta
      any_content_type: true
      json_field: payload
      respond:
        within: 9s
      reply:
        status: 202
        content_type: text/xml
        body: <Response/>
      challenge: validationToken
      origins:
        - https://shop.example.com
    routes:
      - workflow: all
        parameter: Data
    throttle:
      times: 2
      per: 1s
  rows:
    kind: sql
    environment: Production
    credential: erp
    with:
      max_items: 50
      start: all
      max_content_size: 1MB
      query: SELECT * FROM payments
      id: number
      version: changed
      cursor: changed
      overlap: 1m
    routes: []
    subject: '{Item.order_id}'
