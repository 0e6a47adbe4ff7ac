version: 2
project_name: kontexted-mcp

builds:
  - main: ./cmd/kontexted-mcp
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    tags: [urfave_cli_no_docs]
    ldflags:
      - -s -w -X github.com/kontexted/kontexted-mcp/internal/cli.version={{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - src: internal/cli/completions/*
        dst: completions
        strip_parent: true

nfpms:
  - formats: [deb, rpm]
    description: Connects an AI assistant to its context over MCP
    homepage: https://github.com/kontexted/kontexted-mcp
    maintainer: The kontexted-mcp authors
    license: MIT
    section: utils
    suggests: [git]
    contents:
      - src: LICENSE
        dst: /usr/share/doc/kontexted-mcp/copyright
      - src: internal/cli/completions/kontexted-mcp.bash
        dst: /usr/share/bash-completion/completions/kontexted-mcp
      - src: internal/cli/completions/kontexted-mcp.fish
        dst: /usr/share/fish/vendor_completions.d/kontexted-mcp.fish
      - src: internal/cli/completions/kontexted-mcp.zsh
        dst: /usr/share/zsh/vendor-completions/_kontexted-mcp
        packager: deb
      - src: internal/cli/completions/kontexted-mcp.zsh
        dst: /usr/share/zsh/site-functions/_kontexted-mcp
        packager: rpm

# The cask and the manifest are always written, and pushed only where there is a token.
homebrew_casks:
  - description: Connects an AI assistant to its context over MCP
    homepage: https://github.com/kontexted/kontexted-mcp
    completions:
      bash: completions/kontexted-mcp.bash
      fish: completions/kontexted-mcp.fish
      zsh: completions/kontexted-mcp.zsh
    hooks:
      post:
        # The program is not notarized, so macOS would refuse to start it.
        install: |
          if OS.mac?
            system_command "/usr/bin/xattr", args: ["-dr", "com.apple.quarantine", "#{staged_path}/kontexted-mcp"]
          end
    repository:
      owner: kontexted
      name: homebrew-tap
      token: "{{ .Env.HOMEBREW_TAP_TOKEN }}"
    skip_upload: '{{ if isEnvSet "HOMEBREW_TAP_TOKEN" }}auto{{ else }}true{{ end }}'

scoops:
  - description: Connects an AI assistant to its context over MCP
    homepage: https://github.com/kontexted/kontexted-mcp
    license: MIT
    repository:
      owner: kontexted
      name: scoop-bucket
      token: "{{ .Env.SCOOP_BUCKET_TOKEN }}"
    skip_upload: '{{ if isEnvSet "SCOOP_BUCKET_TOKEN" }}auto{{ else }}true{{ end }}'

checksum:
  name_template: checksums.txt

release:
  # Named here so that a checkout with no remote can be checked and built.
  github:
    owner: kontexted
    name: kontexted-mcp
  prerelease: auto
