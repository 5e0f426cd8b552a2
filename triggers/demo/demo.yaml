# The organization that `fluxo up --demo` creates. It needs no network.
fluxo: 1
organization: {slug: HarbourLogistics, name: Harbour Logistics, timezone: Europe/Amsterdam}

environments:
  Production: {variables: {desk: Rotterdam}}
  Test: {variables: {desk: Sandbox}}

credentials:
  shipments-key: {type: secret, value: {env: SHIPMENTS_KEY}}

types:
  Shipment:
    type: object
    required: [Reference, Customer]
    properties:
      Reference: {type: string}
      Customer: {type: string, pattern: "^C[0-9]+$"}
      Lines:
        type: array
        items:
          type: object
          properties: {Article: {type: string}, Quantity: {type: integer, minimum: 1}}

workflows:
  hello-world:
    name: Hello world
    parameters:
      Name: {type: Text, default: world}
    steps:
      - {name: greet, action: log, with: {message: "Hello, {Name}"}}

  register-shipment:
    name: Register shipment
    parameters:
      Shipment: {type: Shipment}
    steps:
      - name: book
        action: log
        with: {message: "Booked {Shipment.Reference} for {Shipment.Customer} at the {Env.desk} desk"}
      - name: large
        action: log
        when: "{Shipment.Lines[0].Quantity} >= 100"
        with: {message: "A large shipment: reserve a second truck"}

triggers:
  morning-greeting:
    name: Morning greeting
    kind: timer
    environment: Production
    enabled: false
    schedule: {cron: "0 6 * * 1-5"}
    routes: [{workflow: hello-world}]

  shipments:
    name: New shipment
    kind: webhook
    environment: Production
    credential: shipments-key
    with: {event_id: "{Item.Reference}"}
    routes: [{workflow: register-shipment, parameter: Shipment}]
