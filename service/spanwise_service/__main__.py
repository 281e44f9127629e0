from spanwise_service.cli import app

if __name__ == "__main__":
    app(prog_name="spanwise")
