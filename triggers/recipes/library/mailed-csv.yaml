# A stock list that a supplier mails as CSV is loaded into a table, all rows or none.
fluxo: 1
organization: {slug: example}
environments:
  Production: {variables: {stock_desk: stock@example.com}}
credentials:
  mailbox: {type: imap, host: mail.example.com, username: office@example.com, password: {env: MAIL_PASSWORD}}
  database:
    {type: database, engine: postgresql, host: db.example.com, name: shop, username: fluxo, password: {env: DB_PASSWORD}}

workflows:
  load-stock:
    name: Load a mailed stock list
    parameters: {List: {type: File}}
    steps:
      - name: load                      # of two rows with one sku, the later counts
        action: sql
        fail_if: "{Result.count} == 0"
        with:
          credential: database
          query: |
            INSERT INTO stock (sku, quantity)
            SELECT DISTINCT ON (line ->> 'sku') line ->> 'sku', (line ->> 'quantity')::integer
            FROM jsonb_array_elements(CAST(:lines AS jsonb)) WITH ORDINALITY AS list (line, place)
            ORDER BY line ->> 'sku', place DESC
            ON CONFLICT (sku) DO UPDATE SET quantity = excluded.quantity
          parameters:
            lines: '{= map(parse_csv({List}), object("sku", trim({Each.sku}), "quantity", trim({Each.quantity})))}'
    on_failure:
      - name: tell
        action: email
        with: {to: "{Env.stock_desk}", subject: "{List.name} was not loaded", text: "{Run.error.message}\n\n{Run.url}"}
    output: {rows: "{Steps.load.count}"}

triggers:
  stock-mail:
    name: Mailed stock lists
    kind: imap
    environment: Production
    credential: mailbox
    schedule: {every: 5m}
    with: {from: supplier@example.com, has_attachment: true}
    items: "{Item.attachments}"
    condition: 'ends_with({Item.name}, ".csv")'
    concurrency: 1                      # an older list never overwrites a newer one
    routes: [{workflow: load-stock, parameter: List}]

tests:
  the-csv-is-loaded-and-other-attachments-are-not:
    events:
      - &mail
        trigger: stock-mail
        id: "1:1"
        item:
          from: supplier@example.com
          attachments:
            - {name: terms.txt, content_type: text/plain, size: 2, inline: false, content_base64: SGk=}
            # SKU;Quantity, then TEA;120 and POT;0
            - name: stock.csv
              content_type: text/csv
              size: 27
              inline: false
              content_base64: U0tVO1F1YW50aXR5ClRFQTsxMjAKUE9UOzAK
    results: {load: {rows: [], count: 2}}
    expect:
      verdicts: [filtered, started]
      runs: [{status: succeeded, output: {rows: 2}}]
      calls: [{step: load, parameters: {lines: [{sku: TEA, quantity: "120"}, {sku: POT, quantity: "0"}]}}]
  the-desk-hears-of-a-list-that-was-refused:
    events: [*mail]
    results: {load: {fails: invalid input syntax for type integer}, tell: {}}
    expect:
      calls: [{step: load}, {step: tell, to: stock@example.com, subject: stock.csv was not loaded}]
