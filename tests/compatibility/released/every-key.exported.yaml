fluxo: 1
organization:
  slug: every-key
  name: Every key
  timezone: Europe/Amsterdam
  alarm_workflow: alarm
environments:
  Production:
    variables:
      desk: Rotterdam
      limit: 12.50
      chat:
        credential: key
  Test: {}
groups:
  Approvers: {}
  Staff: {}
credentials:
  by-environment:
    type: basic
    username: ann
    environments:
      Production: {}
      Test:
        username: tester
  dropbox:
    type: dropbox
    account: ann@example.com
    client_id: app
  google:
    type: google
    account: ann@example.com
    client_id: app
    use_for:
      - gmail
      - drive
      - imap
  google-robot:
    type: google
    account: ann@example.com
  key:
    type: secret
    previous_until: 2027-03-01T12:00Z
  line:
    type: line
    api_url: https://line.example.com
  login:
    type: basic
    username: ann
  mailbox:
    type: imap
    host: mail.example.com
    port: 1143
    security: starttls
    username: ann
  microsoft:
    type: microsoft
    account: ann@example.com
    client_id: app
    use_for:
      - graph_mail
      - imap
  microsoft-app:
    type: microsoft
    account: ann@example.com
    client_id: app
    tenant: example.com
    app_only: true
  signing:
    type: secret
    hosts:
      - '*.example.com'
types:
  Line:
    type: object
    properties:
      Quantity:
        type: integer
        minimum: 1
  Order:
    type: object
    required:
      - id
    properties:
      id:
        type: string
      lines:
        type: array
        items:
          $ref: Line
channels:
  shop:
    name: The shop
    environment: Production
    credential: line
    audiences:
      - gold
    campaigns:
      spring:
        url: https://shop.example.com/spring
    attributes:
      name: Text
      spent: Number
      points: Integer
      adult: Boolean
      born: Date
      seen: DateTime
workflows:
  actions:
    parameters:
      Order:
        type: Order
      Copies:
        type: Integer
        default: 1
      Scan:
        type: File
        optional: true
    steps:
      - name: note
        action: log
        with:
          message: '{Order.id} at {Env.desk}'
        when: '{Copies} > 1'
      - name: rest
        action: wait
        with:
          for: 90s
      - name: until
        action: wait
        with:
          until: 2027-03-01T06:00Z
      - name: json
        action: http
        with:
          method: PUT
          url: https://erp.example.com/{Order.id}
          headers:
            X-Desk: '{Env.desk}'
          json:
            order: '{Order}'
            price: 1.50
          credential: key
          credential_header: X-Key
          sign_with: signing
          timeout: 10s
          max_response_size: 500KB
        retries:
          for: 1d
      - name: form
        action: http
        with:
          url: https://erp.example.com
          form:
            id: '{Order.id}'
        retries: 5
      - name: body
        action: http
        with:
          url: https://erp.example.com
          body: '{Order.id}'
          credential: login
      - name: parts
        action: http
        with:
          url: https://erp.example.com
          multipart:
            scan: '{Scan}'
      - name: mail
        action: email
        with:
          to:
            - ann@example.com
          subject: Order
          text: '{Order.id}'
          html: <b>{Order.id}</b>
          attachments:
            - '{Scan}'
      - name: task
        action: celery_task
        with:
          task: shop.book
          queue: shop
          kwargs:
            id: '{Order.id}'
      - name: set
        action: set_attributes
        with:
          channel: shop
          contact: '{Order.id}'
          attributes:
            points: 1
            name: null
      - name: join
        action: add_to_audience
        with:
          channel: shop
          contact: '{Order.id}'
          audience: gold
      - name: leave
        action: remove_from_audience
        with:
          channel: shop
          contact: '{Order.id}'
          audience: gold
      - name: say
        action: line_push
        with:
          channel: shop
          contact: '{Order.id}'
          text: Hello
      - name: push
        action: line_push
        with:
          channel: shop
          contact: '{Order.id}'
          messages:
            - type: text
              text: Hello
    on_failure:
      - name: tell
        action: log
        with:
          message: '{Run.error.message}'
  alarm:
    parameters:
      Alarm:
        type: Any
    steps:
      - name: note
        action: log
        with:
          message: Noted
  any:
    parameters:
      Data:
        type: Any
        optional: true
    steps:
      - name: note
        action: log
        with:
          message: Noted
    several_triggers: true
  claim:
    parameters:
      Customer:
        type: Text
        pattern: ^C
        min_length: 2
        max_length: 20
      Amount:
        type: Number
        minimum: 0.5
        maximum: 1000
      Size:
        type: Text
        default: S
        choices:
          - S
          - L
      Colour:
        type: Text
        default: red
        choices:
          - red
          - blue
      Reason:
        type: Text
        optional: true
      Receipt:
        type: File
        optional: true
    form:
      title: Expense claim
      description: Get back what you paid.
      fields:
        - parameter: Customer
        - parameter: Amount
          label: Euros
          help: With tax.
        - parameter: Size
          widget: radio
        - parameter: Colour
          widget: select
        - parameter: Reason
          widget: textarea
        - parameter: Receipt
          max_size: 10MB
    steps:
      - name: review
        action: approval
        with:
          group: Approvers
          question: Pay {Amount}?
          timeout: 7d
    name: Claim
  draft:
    steps:
      - name: note
        action: log
        with:
          message: Noted
    active: false
    publish: false
triggers:
  birthdays:
    kind: contact_schedule
    environment: Production
    schedule:
      cron: 0 9 * * *
    with:
      channel: shop
      catch_up: all
      audience: gold
    routes:
      - workflow: any
        parameter: Data
  changes:
    kind: webhook
    environment: Production
    with:
      auth: none
      data_type: xml
    routes: []
    subject: '{Item.id}'
    frequency: once
    debounce: 30s
  claim:
    kind: form
    environment: Production
    with:
      submitters:
        groups:
          - Staff
        users:
          - ann
      contact:
        channel: shop
        field: Customer
    routes:
      - workflow: claim
  clicked:
    kind: campaign_click
    environment: Production
    with:
      channel: shop
      campaign: spring
    routes:
      - workflow: any
        parameter: Data
  drive:
    kind: drive
    environment: Production
    credential: google
    with:
      max_items: 20
      start: all
      max_content_size: 1MB
      folders:
        - root
      recursive: true
      changes:
        - modified
      pattern: a-*
      extensions:
        - pdf
      mime_types:
        - image/*
      min_size: 1KB
      max_size: 2MB
      include_content: true
    routes:
      - workflow: any
        parameter: Data
  dropbox:
    kind: dropbox
    environment: Production
    credential: dropbox
    with:
      max_items: 20
      start: all
      max_content_size: 1MB
      folders:
        - /Invoices
      recursive: true
      changes:
        - deleted
      pattern: a-*
      extensions:
        - pdf
      mime_types:
        - image/*
      min_size: 1KB
      max_size: 2MB
      include_content: true
    routes:
      - workflow: any
        parameter: Data
  folder:
    kind: folder
    environment: Production
    with:
      max_items: 20
      start: all
      max_content_size: 1MB
      folders:
        - /srv/inbox
      recursive: true
      changes:
        - created
        - moved
      pattern: a-*
      extensions:
        - pdf
      mime_types:
        - image/*
      min_size: 1KB
      max_size: 2MB
      include_content: true
      quiet_for: 10s
    routes:
      - workflow: any
        parameter: Data
  followed:
    kind: friend_track_event
    environment: Production
    with:
      channel: shop
      event: follow
    routes:
      - workflow: any
        parameter: Data
  gmail:
    kind: gmail
    environment: Production
    credential: google
    with:
      max_items: 20
      start: all
      max_content_size: 1MB
      folder: Orders
      from:
        - '@example.com'
      to:
        - ann@example.com
      subject:
        - order
      unread_only: true
      has_attachment: false
      include_content: false
      query: filename:pdf
    routes:
      - workflow: any
        parameter: Data
  imap:
    kind: imap
    environment: Production
    credential: mailbox
    with:
      max_items: 20
      start: all
      max_content_size: 1MB
      folder: Orders
      from:
        - '@example.com'
      to:
        - ann@example.com
      subject:
        - order
      unread_only: true
      has_attachment: true
      include_content: false
    routes:
      - workflow: any
        parameter: Data
  left:
    kind: audience_membership
    environment: Production
    with:
      channel: shop
      audience: gold
      change: removed
    routes:
      - workflow: any
        parameter: Data
  morning:
    kind: timer
    environment: Production
    schedule:
      cron: 0 6 * * 1-5
    timezone: Asia/Bangkok
    with:
      catch_up: latest
      overlap: skip
    routes:
      - workflow: any
        parameter: Data
    concurrency: 2
  news:
    kind: feed
    environment: Production
    credential: login
    schedule:
      every: 1d
      from: 2027-03-01T06:00
    with:
      max_items: 20
      start: all
      max_content_size: 1MB
      url: https://news.example.com/feed
    demands:
      - office
    routes:
      - workflow: any
        parameter: Data
  orders:
    kind: webhook
    name: New order
    environment: Production
    enabled: false
    credential: key
    with:
      auth: hmac
      hmac:
        header: X-Mac
        algorithm: sha512
        encoding: base64
        prefix: mac=
      data_type: form
      schema:
        type: object
      methods:
        - PUT
        - PATCH
      event_id: '{Item.id}'
    items: '{Item.orders}'
    use_draft: true
    routes:
      - filter: '{Item.id} == "1"'
        workflow: actions
        parameter: Order
        parameters:
          Copies: 2
      - steps:
          - name: note
            action: log
            with:
              message: Noted
    condition: '{Item.id} != ""'
    subject: '{Item.id}'
    frequency:
      times: 3
      per: 7d
    cooldown: 5m
    delay: 2h
    recheck: true
    expires_after: 1d
    cancel_on:
      - changes
    expect_every: 2d
  outlook:
    kind: graph_mail
    environment: Production
    credential: microsoft
    with:
      max_items: 20
      start: all
      max_content_size: 1MB
      folder: Orders
      from:
        - '@example.com'
      to:
        - ann@example.com
      subject:
        - order
      unread_only: true
      has_attachment: true
      include_content: false
    routes:
      - workflow: any
        parameter: Data
  points:
    kind: attribute_change
    environment: Production
    with:
      channel: shop
      keys:
        - points
    routes:
      - workflow: any
        parameter: Data
  submitted:
    kind: form_submitted
    environment: Production
    with:
      channel: shop
      form: claim
    routes:
      - workflow: any
        parameter: Data
