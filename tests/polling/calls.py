TOKEN = "/oauth/token"
POLLING = "/v1/events:polling"
ACKNOWLEDGMENT = "/v1/events/acknowledgment"
JSON = "application/json"
FORM = "application/x-www-form-urlencoded"


def grant(credentials, **changes):
    return {
        "grant_type": "client_credentials",
        "client_id": credentials.client_id,
        "client_secret": credentials.client_secret,
        **changes,
    }


def ids(response):
    if response.status_code == 204:
        return []
    assert response.status_code == 200, response.content
    return [event["eventId"] for event in response.json()]


def problem(response, status):
    """Checks the form of an error, and returns its title."""
    assert response.status_code == status, response.content
    assert response["Content-Type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["title"]
