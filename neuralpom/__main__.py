from neuralpom.cli import main

main()
