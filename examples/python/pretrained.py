"""Exports two models from the Hugging Face Hub, and uses them without PyTorch.

Needs transformers and onnxruntime-genai. Writes smollm2/ and mpnet/ in the current folder.
"""

import ferry
import onnxruntime
import onnxruntime_genai as genai
import transformers


def chat() -> None:
    """The native program defines this architecture."""
    ferry.export_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2")

    tokenizer = transformers.AutoTokenizer.from_pretrained("smollm2")
    messages = [{"role": "user", "content": "What is a ferry?"}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    model = genai.Model("smollm2")
    parameters = genai.GeneratorParams(model)
    parameters.set_search_options(do_sample=False, max_length=len(prompt) + 60)
    generator = genai.Generator(model, parameters)
    generator.append_tokens(prompt)
    while not generator.is_done():
        generator.generate_next_token()
    print(tokenizer.decode(generator.get_sequence(0)[len(prompt) :], skip_special_tokens=True))


def compare_sentences() -> None:
    """This one is captured with torch.export."""
    ferry.export_pretrained("sentence-transformers/all-mpnet-base-v2", "mpnet")

    sentences = ["The ferry is late.", "The boat has been delayed.", "I like green apples."]
    inputs = transformers.AutoTokenizer.from_pretrained("mpnet")(sentences, padding=True)
    session = onnxruntime.InferenceSession("mpnet/onnx/model.onnx")
    feed = {port.name: inputs[port.name] for port in session.get_inputs()}
    (embeddings,) = session.run(["sentence_embedding"], feed)
    for sentence, similarity in zip(sentences, embeddings @ embeddings[0], strict=True):
        print(f"{similarity:5.2f}  {sentence}")


if __name__ == "__main__":
    chat()
    compare_sentences()
