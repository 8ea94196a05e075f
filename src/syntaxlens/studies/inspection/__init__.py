"""What is inside a trained model?"""
