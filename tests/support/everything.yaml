# An organization with every sort of definition. Names hold markup, and the word "zebra" marks what is its own.
fluxo: 1
organization: {slug: acme, name: "Zebra <i>Ltd</i>", timezone: Europe/Amsterdam}

environments:
  Production:
    variables:
      desk: zebra desk
      limit: 12345678901234567890.10
      hook: {credential: zebra-address}
      zones: [north, 7, true, null, "", {deep: []}]
  Zebra test: {}

groups: {Zebra staff: {}, Zebra approvers: {}}

credentials:
  key: {type: secret, value: the-webhook-key}
  zebra-address: {type: secret, value: hidden-address, hosts: ["*.example.com"]}
  zebra-login:
    type: basic
    username: zebra
    environments: {Production: {password: hidden-one}, Zebra test: {password: hidden-two, username: other}}
  zebra-tokens:
    type: oauth2
    token_url: "http://127.0.0.1:9/token"
    client_id: zebra
    client_secret: hidden-four
    rate: {times: 10, per: 1s}
  zebra-mail: {type: imap, host: mail.example.com, username: zebra, password: hidden-three}

types:
  ZebraLine:
    type: object
    properties: {Article: {type: string, enum: [Rope, Sail]}, Quantity: {type: integer, minimum: 1}}
  ZebraOrder:
    type: object
    required: [Reference, Unlisted]
    additionalProperties: {description: Anything goes}
    properties:
      Reference: {type: string, pattern: "^Z", description: "<b>zebra</b>"}
      Lines: {type: array, items: {$ref: ZebraLine}}
      Note: {type: [string, "null"]}
      Price: {oneOf: [{type: number, multipleOf: 0.01}, {const: free}]}

collections:
  zebra-seen: {description: "zebra <img src=x onerror=alert(1)>"}

channels:
  zebra-shop:
    environment: Production
    audiences: [zebra-gold]
    campaigns: {zebra-spring: {url: "https://shop.example.com/spring"}}
    attributes: {points: Number}

workflows:
  zebra-book:
    name: "Zebra <img src=x onerror=alert(1)>"
    several_triggers: true
    parameters:
      Order: {type: Any, optional: true}
      Copies: {type: Integer, default: 2, choices: [1, 2]}
    steps:
      - {name: note, action: log, with: {message: "Took {Order}"}}
      - name: send
        action: http
        when: "{Order.send} == true"
        retries: 0
        with:
          url: "http://127.0.0.1:9/zebra"
          headers: {X-Copies: 2, X-Desk: "{Env.desk}"}
          json: {reference: "{Order.Reference}", lines: [1.50, {free: false}]}
      - {name: rest, action: wait, when: "{Order.wait} == true", with: {for: 7d}}
    on_failure:
      - {name: tell, action: log, retries: {for: 2h}, with: {message: "{Run.error.message}"}}
    output: {receipt: '{= file("zebra <img src=x onerror=alert(1)>.txt", "zebra")}'}
  zebra-follow:
    parameters: {Reference: {type: Text}}
    steps:
      - {name: code, action: set, sensitive: true, with: {value: "{= sha256({Reference})}"}}
      - name: twice
        for_each: [first, second]
        steps:
          - {name: order, action: wait_for, with: {trigger: zebra-orders, subject: "{Reference}", timeout: 7d}}
      - {name: book, action: workflow, with: {workflow: zebra-book, parameters: {Order: "{Steps.code.value}"}}}
    output: {run: "{Steps.book.run}"}
  zebra-ask:
    steps:
      - {name: ask, action: http, retries: 0, on_error: continue, with: {url: "http://127.0.0.1:9/zebra", credential: zebra-tokens}}
      - {name: say, action: respond, with: {body: zebra}}
  zebra-strict:
    parameters: {Order: {type: ZebraOrder}}
    steps: [{name: note, action: log, with: {message: "ok"}}]
  zebra-claim:
    parameters: {Amount: {type: Number, minimum: 0}, Reason: {type: Text, optional: true}, Receipt: {type: File}}
    form: {title: "Zebra <i>claim</i>", fields: [Amount, {parameter: Reason, widget: textarea}, Receipt]}
    steps: [{name: review, action: approval, with: {group: Zebra approvers, question: "Pay {Amount}?"}}]

triggers:
  zebra-orders:
    name: "Zebra <script>alert(1)</script>"
    kind: webhook
    environment: Production
    credential: key
    subject: "{Item.Reference}"
    condition: "{Item.skip} != true"
    frequency: {times: 3, per: 7d}
    expect_every: 2d
    routes:
      - {filter: "{Item.strict} == true", workflow: zebra-strict, parameter: Order}
      - {workflow: zebra-book, parameter: Order, parameters: {Copies: 1}}
  zebra-later:
    kind: webhook
    environment: Production
    credential: key
    items: "{Item.all}"
    subject: "{Item.Reference}"
    frequency: once
    delay: 7d
    cancel_on: [zebra-orders]
    routes: [{workflow: zebra-book, parameter: Order}]
  zebra-follow:
    kind: webhook
    environment: Production
    credential: key
    routes: [{workflow: zebra-follow, parameter: Reference}]
  zebra-ask:
    kind: webhook
    environment: Production
    credential: key
    with: {respond: {within: 1s}}
    routes: [{workflow: zebra-ask}]
  zebra-timer:
    kind: timer
    environment: Production
    schedule: {cron: "0 6 * * 1-5"}
    timezone: Asia/Bangkok
    with: {catch_up: latest}
    routes: [{workflow: zebra-book}]
  zebra-form:
    kind: form
    environment: Production
    with: {submitters: {groups: [Zebra staff]}}
    routes: [{workflow: zebra-claim}]
  zebra-feed:
    kind: feed
    environment: Production
    with: {url: "http://127.0.0.1:9/zebra.json", start: all, max_items: 2}
    routes: [{workflow: zebra-book, parameter: Order}]
  zebra-inbox:
    kind: imap
    environment: Production
    credential: zebra-mail
    schedule: {every: 5m}
    demands: [zebra-office]
    routes: [{workflow: zebra-book, parameter: Order}]
  zebra-gold:
    kind: attribute_change
    environment: Production
    with: {channel: zebra-shop, keys: [points]}
    condition: "{Contact.points} >= 1000"
    frequency: once
    routes:
      - filter: 'bucket({Contact.id}, "zebra") < 50'
        steps: [{name: join, action: add_to_audience, with: {audience: zebra-gold}}]
      - steps: [{name: mark, action: set_attributes, with: {attributes: {tier: gold}}}]
