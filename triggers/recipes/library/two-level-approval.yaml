# A purchase needs a manager's approval and, above a limit, that of somebody else in finance.
fluxo: 1
organization: {slug: example}
environments:
  Production: {variables: {purchase_limit: 1000, purchasing: purchasing@example.com}}
groups: {Employees: {}, Managers: {}, Finance: {}}

workflows:
  approve-purchase:
    name: Approve a purchase
    parameters:
      What: {type: Text, max_length: 200}
      Amount: {type: Number, minimum: 0}
      Reason: {type: Text}
      Quote: {type: File, optional: true}
    form:
      title: Purchase request
      fields: [{parameter: What, label: What do you need?}, Amount, {parameter: Reason, widget: textarea}, Quote]
    steps:
      - name: manager
        action: approval
        with: {group: Managers, question: "May {Run.started_by} buy {What} for {Amount}?", timeout: 7d}
      - name: approved
        when: "{Steps.manager.approved}"
        steps:
          - name: finance
            when: "{Amount} > {Env.purchase_limit}"
            action: approval
            with:
              group: Finance
              new_approver: true        # somebody who is in both groups cannot give both approvals
              question: "{Steps.manager.by} approved {What} for {Amount}. Do you agree?"
              timeout: 7d
          - name: order
            when: "{Steps.finance.skipped} or {Steps.finance.approved}"
            action: email
            with:
              to: "{Env.purchasing}"
              subject: "Approved: {What}"
              text: "{Run.started_by} may buy {What} for {Amount}.\n\n{Reason}"
              attachments: "{Quote}"

triggers:
  request-a-purchase:
    name: Purchase requests
    kind: form
    environment: Production
    with: {submitters: {groups: [Employees]}}
    routes: [{workflow: approve-purchase}]

tests:
  a-small-purchase-needs-one-approval:
    events: [{trigger: request-a-purchase, by: ann, item: {What: a chair, Amount: 1000, Reason: Mine broke.}}]
    results: {manager: &by-bo {approved: true, by: bo}, order: {}}
    expect: {calls: [{step: manager}, {step: order, to: purchasing@example.com, subject: "Approved: a chair"}]}
  a-large-one-needs-two-people:
    events: [&large {trigger: request-a-purchase, by: ann, item: {What: a van, Amount: 25000, Reason: Deliveries.}}]
    results: {manager: *by-bo, finance: {approved: true, by: cas}, order: {}}
    expect: {calls: [{step: manager}, {step: finance}, {step: order}]}
  finance-can-stop-it:
    events: [*large]
    results: {manager: *by-bo, finance: {approved: false, by: cas}}
    expect: {runs: [{status: succeeded}], calls: [{step: manager}, {step: finance}]}
  silence-is-no-approval:
    events: [*large, {after: 8d}]
    results: {manager: {outcome: open}}
    expect: {runs: [{status: succeeded}], calls: [{step: manager}]}
