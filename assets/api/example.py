from gradio_client import Client, handle_file

client = Client("http://127.0.0.1:7860")
photo = handle_file("photo.jpg")
(png, jpeg), report = client.predict([photo], api_name="/protect")
print(png, jpeg, report["method"])
pictures, figures = client.predict(photo, handle_file(jpeg), api_name="/check")
print(figures["verdict"])
print(client.predict(api_name="/delete"), "files deleted")
