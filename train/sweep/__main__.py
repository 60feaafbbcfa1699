from train.sweep import main

main()
