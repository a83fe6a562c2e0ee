"""A Shopify store, through the Admin GraphQL API."""
