from syntaxlens.cli.main import main

main()
