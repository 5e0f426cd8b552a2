from fluxo.cli import main

main()
