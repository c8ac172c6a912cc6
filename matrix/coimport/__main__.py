from coimport.cli import main

main()
