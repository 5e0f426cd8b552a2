# The organization that `fluxo up --demo` creates. It needs no network.
fluxo: 1
organization: {slug: HarbourLogistics, name: Harbour Logistics, timezone: Europe/Amsterdam}

environments:
  Production: {variables: {desk: Rotterdam}}
  Test: {variables: {desk: Sandbox}}

groups: {Employees: {}, Approvers: {}}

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

  approve-expense-claim:
    name: Approve expense claim
    parameters:
      Name: {type: Text, max_length: 100}
      Amount: {type: Number, minimum: 0}
      Reason: {type: Text}
      Category: {type: Text, choices: [Travel, Meals, Equipment, Other], default: Travel}
      Date: {type: Date, optional: true}
      Receipt: {type: File, optional: true}
      CompanyCard: {type: Boolean, default: false}
    form:
      title: Expense claim
      description: Get back what you paid for work. Someone in Approvers reviews it.
      fields:
        - Name
        - {parameter: Amount, label: Amount in euros}
        - {parameter: Reason, widget: textarea, help: "What was it for, and who was there?"}
        - Category
        - {parameter: Date, label: Date of the expense}
        - {parameter: Receipt, help: A photo or a PDF.}
        - {parameter: CompanyCard, label: I paid with the company card}
    steps:
      - name: review
        action: approval
        with: {group: Approvers, question: "Pay €{Amount} to {Name}?", timeout: 14d}
      - name: pay
        action: log
        when: "{Steps.review.approved} and not {CompanyCard}"
        with: {message: "Paying €{Amount} to {Name}, approved by {Steps.review.by}"}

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

  claim-an-expense:
    name: Claim an expense
    kind: form
    environment: Production
    with: {submitters: {groups: [Employees]}}
    routes: [{workflow: approve-expense-claim}]

tests:
  a-shipment-is-booked-once:
    events:
      - {trigger: shipments, item: {Reference: SH-1, Customer: C42, Lines: [{Article: Rope, Quantity: 120}]}}
      - {trigger: shipments, item: {Reference: SH-1, Customer: C42}}
    expect:
      verdicts: [started, duplicate]
      runs:
        - status: succeeded
          steps:
            book: {output: {message: Booked SH-1 for C42 at the Rotterdam desk}}
            large: {status: succeeded}

  a-wrong-customer-number-is-rejected:
    events:
      - {trigger: shipments, item: {Reference: SH-2, Customer: Smith}}
    expect: {verdicts: [rejected], runs: []}

  an-approved-claim-is-paid:
    events:
      - {trigger: claim-an-expense, item: {Name: Eva, Amount: 42.5, Reason: Train}}
    results:
      review: {approved: true, by: daan}
    expect:
      calls: [{step: review, question: "Pay €42.5 to Eva?"}]
      runs: [{steps: {pay: {output: {message: "Paying €42.5 to Eva, approved by daan"}}}}]

  a-claim-that-nobody-answers-is-not-paid:
    events:
      - {trigger: claim-an-expense, item: {Name: Eva, Amount: 42.5, Reason: Train}}
      - {after: 14d}
    results:
      review: {outcome: open}
    expect:
      runs: [{status: succeeded, steps: {review: {output: {outcome: timed_out}}, pay: {status: skipped}}}]
