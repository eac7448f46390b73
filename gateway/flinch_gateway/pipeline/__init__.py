"""A request's path: context, dispatch, generation, follow-ups, and then the recorder."""
