"""The browser's view of the game. The page works out no rule, value or verdict."""
