version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule: {interval: monthly}
    groups:
      crates: {patterns: ["*"]}
  - package-ecosystem: gomod
    directories: [/tests/go/*]
    schedule: {interval: monthly}
    # Each module has only its tool, which go.mod calls indirect.
    allow: [{dependency-name: "k8s.io/cloud-provider-*"}, {dependency-name: sigs.k8s.io/krew}]
  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: monthly}
