"""The stages that every table goes through: parse, bind, observe, summarise and decide."""
