# The new items of a feed are collected, and mailed together once a day.
fluxo: 1
organization: {slug: example}
environments:
  Production: {variables: {digest_feed: "https://example.com/news.atom", digest_readers: team@example.com}}

workflows:
  mail-digest:
    name: Mail the digest
    parameters: {Posts: {type: Any}}
    steps:
      - name: mail
        action: email
        retries: {for: 12h}
        with:
          to: "{Env.digest_readers}"
          subject: 'Digest of {= format_date(now(), "%d %B")}: {= length({Posts})} new'
          text: '{= join(map({Posts}, join([{Each.title}, {Each.link}], "\n")), "\n\n")}'

triggers:
  digest-feed:
    name: Feed for the digest
    kind: feed
    environment: Production
    schedule: {every: 30m}
    with: {url: "{Env.digest_feed}"}
    batch: {schedule: {cron: "0 8 * * *"}}
    routes: [{workflow: mail-digest, parameter: Posts}]

tests:
  one-mail-in-the-morning-and-none-after-a-quiet-day:
    events:
      - {trigger: digest-feed, id: a, item: {title: Tea is back, link: "https://example.com/a"}}
      - {after: 2h}
      - {trigger: digest-feed, id: b, item: {title: New pots, link: "https://example.com/b"}}
      - {after: 3d}
    results: {mail: {}}
    expect:
      calls:
        - step: mail
          to: team@example.com
          subject: "Digest of 05 January: 2 new"
          text: "Tea is back\nhttps://example.com/a\n\nNew pots\nhttps://example.com/b"
