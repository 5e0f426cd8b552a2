# Each issue that is opened or reopened on GitHub is posted in a Microsoft Teams channel.
fluxo: 1
organization: {slug: example}
environments:
  Production:
    variables: {teams_team: 00000000-0000-0000-0000-000000000000, teams_channel: "19:0123abcd@thread.tacv2"}
credentials:
  github-signing: {type: secret, value: {env: GITHUB_WEBHOOK_SECRET}}
  teams:
    type: microsoft
    account: bot@example.com
    tenant: example.onmicrosoft.com
    client_id: your-client-id
    client_secret: {env: TEAMS_CLIENT_SECRET}
    use_for: [http]
    scopes: [https://graph.microsoft.com/ChannelMessage.Send]

workflows:
  announce-issue:
    name: Post a GitHub issue in Teams
    parameters: {Change: {type: Any}}
    steps:
      - name: post
        action: http
        retries: {for: 1h}
        with:
          url: "https://graph.microsoft.com/v1.0/teams/{Env.teams_team}/channels/{Env.teams_channel}/messages"
          credential: teams
          json:
            body:
              contentType: html
              content: >-
                {= escape_html({Change.sender.login})} {Change.action}
                <a href="{= escape_html({Change.issue.html_url})}">{= escape_html({Change.repository.full_name})}#{Change.issue.number}</a>:
                {= escape_html({Change.issue.title})}
    output: {message: "{Steps.post.json.webUrl}"}

triggers:
  github-issues:
    name: GitHub issues
    kind: webhook
    environment: Production
    credential: github-signing
    with: {auth: github, json_field: payload}
    condition: '{Event.meta.headers["x-github-event"]} == "issues" and {Item.action} in ["opened", "reopened"]'
    throttle: {times: 1, per: 1s}
    routes: [{workflow: announce-issue, parameter: Change}]

tests:
  a-new-issue-is-posted-with-its-title-as-text:
    events:
      - trigger: github-issues
        meta: {headers: {x-github-event: issues}}
        item: &opened
          action: opened
          sender: {login: ann}
          repository: {full_name: acme/shop}
          issue: {number: 7, title: "<b> breaks the page", html_url: "https://github.com/acme/shop/issues/7"}
    results: {post: {status: 201, json: {webUrl: "https://teams.microsoft.com/l/message/1"}}}
    expect:
      calls:
        - step: post
          url: "https://graph.microsoft.com/v1.0/teams/********/channels/19:0123abcd@thread.tacv2/messages"
          json:
            body:
              content: >-
                ann opened <a href="https://github.com/acme/shop/issues/7">acme/shop#7</a>: &lt;b&gt; breaks the page
  other-events-are-left-out:
    events:
      - {trigger: github-issues, meta: {headers: {x-github-event: ping}}, item: {zen: Keep it simple.}}
      - {trigger: github-issues, meta: {headers: {x-github-event: pull_request}}, item: *opened}
      - {trigger: github-issues, meta: {headers: {x-github-event: issues}}, item: {<<: *opened, action: labeled}}
    expect: {verdicts: [filtered, filtered, filtered]}
